// V = D U along some axes of cubes, on a GPU: with `mma.m8n8k4` in f64, or with plain FMA.
//
// The cubes and the table are those of `contraction/handlers.h`, and an item
// is one cube. The warps of all cores take the cubes round-robin, each through its own ring. A
// cube is eight slabs of 8 x 8 whose rows run along i, and a lane makes two neighbours in each.
// The reader and the writer have nothing to do.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerContract = 1;

struct ContractArgs {
    km::In u, table;
    km::Out v[3];  // for each axis; one that is not wanted repeats one that is
    uint32_t cubes;
    bool wanted[3];
};

constexpr uint32_t kCubesInPage = 16;
