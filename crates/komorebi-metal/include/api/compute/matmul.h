// Tile products.
#pragma once

#include "api/compute/common.h"

#include <compute_kernel_api/matmul.h>

namespace ckernel {

ALWI void matmul_init(uint32_t in0, uint32_t in1, uint32_t transpose = 0) {
    mm_init_short(in0, in1, transpose);
}

/// 0.59's last argument has no effect: the set-up alone decides on transposing.
ALWI void matmul_tiles(uint32_t in0, uint32_t in1, uint32_t tile0, uint32_t tile1, uint32_t dst) {
    matmul_tiles(in0, in1, tile0, tile1, dst, 0);
}

ALWI void matmul_block_init(uint32_t in0, uint32_t in1, uint32_t transpose = 0, uint32_t ct_dim = 1,
                            uint32_t rt_dim = 1, uint32_t kt_dim = 1) {
    mm_block_init_short(in0, in1, transpose, ct_dim, rt_dim, kt_dim);
}

}  // namespace ckernel
