// One source for two programs whose buffers clash: `SWAPPED` gives the indices other roles.
#pragma once

#include "komorebi/device/km_broadcast.hpp"
#include "komorebi/device/km_port.hpp"

// Each core adds up the a1 tiles of a0 that its row broadcasts, and the cores' sums are reduced to
// tile a3 of a2.
constexpr uint32_t kHandlerTotal = 1;
// Each core stores two words at address a0: how many such commands it has had since it was started,
// by a global and by a semaphore.
constexpr uint32_t kHandlerCount = 2;

#ifdef SWAPPED
constexpr uint32_t kBlocks = 1, kWindow = 3, kSum = 17, kForm = km::kReduceOwner;
constexpr km::Arrival kTheirs = {0, 7};
#else
constexpr uint32_t kBlocks = 0, kWindow = 2, kSum = 16, kForm = km::kReduceTree;
constexpr km::Arrival kTheirs = {1, 3};
#endif
