// Comparisons with zero, such as `gtz_tile`, and with a scalar, such as `unary_gt_tile`. True is 1.
// Each has a form for integers, whose name ends in `_int32`.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

#define KM_COMPARISON(name, function, a, b)                                                       \
    KM_SCALAR(unary_##name, Plain, Plain, function, a, b)                                         \
    KM_VECTOR(unary_##name##_tile_int32, Plain, (uint32_t x, uint32_t p), function##Int, x, a, b) \
    KM_VECTOR_INIT(name##z_tile_init, Plain, function)                                            \
    KM_INLINE void name##z_tile(uint32_t x) { unary_##name##_tile(x, 0); }                        \
    KM_INLINE void name##z_tile_int32(uint32_t x) { unary_##name##_tile_int32(x, 0); }

KM_COMPARISON(eq, Equal, x, scalar(p))
KM_COMPARISON(ne, Unequal, x, scalar(p))
KM_COMPARISON(lt, Less, x, scalar(p))
KM_COMPARISON(le, LessOrEqual, x, scalar(p))
KM_COMPARISON(gt, Less, scalar(p), x)
KM_COMPARISON(ge, LessOrEqual, scalar(p), x)
#undef KM_COMPARISON

}  // namespace ckernel
