// What the three kernels and the host agree on.
#pragma once

#include "komorebi/device/km_broadcast.hpp"

// a0: a tensor of tiles. a1: how many. a2: the tensor for each rank's sum.
constexpr uint32_t kHandlerBroadcast = 1;

constexpr uint32_t kBlocks = 0;  // the buffer in which they land
constexpr uint32_t kWindow = 2;  // and how many it holds
constexpr uint32_t kSum = 16;
