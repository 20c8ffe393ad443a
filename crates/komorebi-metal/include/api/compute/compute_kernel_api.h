// The vector unit's first operations, which have kept their names.
#pragma once

#include "api/compute/common.h"

#include <compute_kernel_api.h>

namespace ckernel {

ALWI void power_iterative_tile_init() { power_tile_init(); }
ALWI void power_iterative_tile(uint32_t x, uint32_t exponent) { power_tile(x, exponent); }

}  // namespace ckernel

// In 0.81 the parameter of these is the bits of an f32, and in 0.59 it is not.
#pragma GCC poison power_tile log_with_base_tile
