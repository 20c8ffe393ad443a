// V = D U along some axes of each element, on a GPU.
//
// The warps of all cores take the blocks of U round-robin, each through its own ring. The reader
// and the writer have nothing to do.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerContract = 1;

struct ContractArgs {
    km::In u, table;
    km::Out v[3];      // for each axis; one that is not wanted repeats one that is
    km::In before[3];  // the same tensors if it accumulates, and otherwise U
    uint32_t blocks;
    bool wanted[3], accumulates;
};
