// What the compute kernels here share. Each sends a list of tiles that `tiles.rs` knows.
#pragma once

#include "api/compute/common.h"

constexpr uint32_t kA = 0, kB = 1, kOnes = 2, kOutput = 16;

/// Runs `work` on fresh registers, and sends `count` of them from `first`.
template <class Work>
void send(Work work, uint32_t first = 0, uint32_t count = 1) {
    tile_regs_acquire();
    work();
    tile_regs_commit();
    tile_regs_wait();
    for (uint32_t index = first; index < first + count; index++) {
        cb_reserve_back(kOutput, 1);
        pack_tile(index, kOutput);
        cb_push_back(kOutput, 1);
    }
    tile_regs_release();
}
