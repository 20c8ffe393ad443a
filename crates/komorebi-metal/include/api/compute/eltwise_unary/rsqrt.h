// The reciprocal of the square root.
//
// 0.59's own starts Newton's method from 1 and stops after ten steps, which is far off for small
// arguments. These overloads are preferred to its templates.
#pragma once

#include "api/compute/eltwise_unary/recip.h"
#include "api/compute/eltwise_unary/sqrt.h"

namespace ckernel {

ALWI void rsqrt_tile_init() { sqrt_tile_init(); }

ALWI void rsqrt_tile(uint32_t x) {
    sqrt_tile(x);
    recip_tile_init();
    recip_tile(x);
    sqrt_tile_init();
}

}  // namespace ckernel
