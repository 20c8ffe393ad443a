// The steps of an RMS norm along the rows of tiles, for compute. All sums are in f32.
#pragma once

#include "api/compute/eltwise_unary/rsqrt.h"
#include "common/registers.hpp"

namespace ops {

/// Takes the registers, for mul_tiles(x, x, tile, tile, 0) on each tile of the rows.
KM_INLINE void start_squares(uint32_t x) {
    tile_regs_acquire();
    start_products(x, x);
}

/// Turns those squares into the tile of kScale, which the caller pops when it has done with it.
OPS_STEP void finish_squares(float inverse_length, float epsilon) {
    hand_over();
    keep(0, 1, kSquares);
    tile_regs_release();

    cb_wait_front(kSquares, 1);
    cb_wait_front(kOnes, 1);
    tile_regs_acquire();
    spread_row_sums(kSquares, 0);
    cb_pop_front(kSquares, 1);
    binop_with_scalar_tile_init();
    mul_unary_tile(0, bits_of(inverse_length));
    add_unary_tile(0, bits_of(epsilon));
    rsqrt_tile_init();
    rsqrt_tile(0);
    hand_over();
    keep(0, 1, kScale);
    tile_regs_release();
    cb_wait_front(kScale, 1);
}

/// Multiplies the first `count` registers by the scale. The spare one is overwritten.
KM_INLINE void apply_scale(uint32_t count) {
    load(kScale, 0, kSpare);
    multiply(0, count, kSpare);
}

/// Takes the registers, and leaves in them `count` tiles of x times their gains and the scale.
KM_INLINE void normalise(uint32_t x, uint32_t gains, uint32_t first, uint32_t count) {
    tile_regs_acquire();
    start_products(x, gains);
    for (uint32_t tile = 0; tile < count; tile++) {
        mul_tiles(x, gains, first + tile, first + tile, tile);
    }
    apply_scale(count);
}

}  // namespace ops
