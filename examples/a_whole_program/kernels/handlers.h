// What the three kernels and the host agree on.
#pragma once

#include "komorebi/device/km_port.hpp"

// a0: the source. a1: its first tile. a2: the total. a3: its tile. a4: the form of the reduce.
// a5: how many tiles to add.
constexpr uint32_t kHandlerSumTiles = 1;

constexpr uint32_t kMine = 0;            // this core's tiles, from reader to compute
constexpr km::Arrival kTheirs = {1, 8};  // other cores' sums: buffer 1, with 8 slots
constexpr uint32_t kSum = 16;            // this core's sum, from compute to writer
