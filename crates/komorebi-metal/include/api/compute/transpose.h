// Copying a tile to a register, transposed.
#pragma once

#include "api/compute/common.h"

#include <compute_kernel_api/transpose_wh.h>

namespace ckernel {

ALWI void transpose_init(uint32_t cb) { transpose_wh_init_short(cb); }

ALWI void transpose_tile(uint32_t cb, uint32_t tile, uint32_t dst) {
    transpose_wh_tile(cb, tile, dst);
}

}  // namespace ckernel
