// Copying tiles from a buffer to the registers.
#pragma once

#include "api/compute/common.h"

#include <compute_kernel_api/tile_move_copy.h>

namespace ckernel {

ALWI void copy_init(uint32_t cb, uint32_t transpose = 0) {
    copy_tile_to_dst_init_short(cb, transpose);
}

ALWI void copy_block(uint32_t cb, uint32_t first, uint32_t dst, uint32_t tiles) {
    for (uint32_t i = 0; i < tiles; i++) {
        copy_tile(cb, first + i, dst + i);
    }
}

}  // namespace ckernel
