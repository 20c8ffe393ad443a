// What the three kernels and the host agree on.
#pragma once

#include "komorebi/device/km_args.hpp"
#include "komorebi/device/km_port.hpp"

constexpr uint32_t kHandlerSum = 1;
struct SumArgs {
    km::In source;
    km::Out total;   // one tile
    uint32_t tiles;  // how many of the source's to add
};

constexpr uint32_t kMine = 0;      // this core's tiles, from reader to compute
constexpr uint32_t kArrivals = 1;  // other cores' sums
constexpr uint32_t kSum = 16;      // this core's sum, from compute to writer

constexpr uint32_t kSlots = 8;  // enough for a tree of 256 cores
constexpr km::Arrival kTheirs = {kArrivals, kSlots};
