// Arithmetic with a scalar. As on a card, div_unary_tile() multiplies: give it the reciprocal.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(binop_with_scalar_tile_init, Plain, Add)
KM_VECTOR(add_unary_tile, Flag, (uint32_t x, uint32_t p), Add, x, x, scalar(p))
KM_VECTOR(sub_unary_tile, Flag, (uint32_t x, uint32_t p), Sub, x, x, scalar(p))
KM_VECTOR(mul_unary_tile, Flag, (uint32_t x, uint32_t p), Mul, x, x, scalar(p))
KM_VECTOR(div_unary_tile, Flag, (uint32_t x, uint32_t p), Mul, x, x, scalar(p))
KM_VECTOR(rsub_unary_tile, Flag, (uint32_t x, uint32_t p), SubRounded, x, scalar(p), x)
KM_VECTOR(add_unary_tile_int32, Plain, (uint32_t x, uint32_t p), AddInt, x, x, scalar(p))
KM_VECTOR(sub_unary_tile_int32, Plain, (uint32_t x, uint32_t p), SubInt, x, x, scalar(p))

}  // namespace ckernel
