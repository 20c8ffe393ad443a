// Elementwise operations whose second operand is one row, one column or one element of a tile.
#pragma once

#include "api/compute/common.h"

#include <compute_kernel_api/bcast.h>

namespace ckernel {

template <EltwiseBinaryType operation, BroadcastType dim>
ALWI void bcast_init(uint32_t a, uint32_t b) {
    MATH((llk_math_eltwise_binary_init_with_operands<operation, dim, MATH_FIDELITY>(a, b)));
    UNPACK((llk_unpack_AB_init<dim>(a, b)));
}

ALWI void add_bcast_rows_init(uint32_t a, uint32_t b) {
    bcast_init<ELWADD, BroadcastType::ROW>(a, b);
}
ALWI void add_bcast_cols_init(uint32_t a, uint32_t b) {
    bcast_init<ELWADD, BroadcastType::COL>(a, b);
}
ALWI void add_bcast_scalar_init(uint32_t a, uint32_t b) {
    bcast_init<ELWADD, BroadcastType::SCALAR>(a, b);
}

ALWI void sub_bcast_rows_init(uint32_t a, uint32_t b) {
    bcast_init<ELWSUB, BroadcastType::ROW>(a, b);
}
ALWI void sub_bcast_cols_init(uint32_t a, uint32_t b) {
    bcast_init<ELWSUB, BroadcastType::COL>(a, b);
}
ALWI void sub_bcast_scalar_init(uint32_t a, uint32_t b) {
    bcast_init<ELWSUB, BroadcastType::SCALAR>(a, b);
}

ALWI void mul_bcast_rows_init(uint32_t a, uint32_t b) {
    bcast_init<ELWMUL, BroadcastType::ROW>(a, b);
}
ALWI void mul_bcast_cols_init(uint32_t a, uint32_t b) {
    bcast_init<ELWMUL, BroadcastType::COL>(a, b);
}
ALWI void mul_bcast_scalar_init(uint32_t a, uint32_t b) {
    bcast_init<ELWMUL, BroadcastType::SCALAR>(a, b);
}

ALWI void sub_tiles_bcast_rows(uint32_t a, uint32_t b, uint32_t tile_a, uint32_t tile_b,
                               uint32_t dst) {
    sub_tiles_bcast<BroadcastType::ROW>(a, b, tile_a, tile_b, dst);
}

}  // namespace ckernel
