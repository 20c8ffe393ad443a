// Rectifiers.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(relu, Plain, Plain, Max, x, real(0))
KM_SCALAR(relu_min, Plain, Plain, Max, x, scalar(p))
KM_SCALAR(relu_max, Plain, Plain, Clamp, x, real(0), scalar(p))
KM_SCALAR(leaky_relu, Plain, Plain, LeakyRelu, x, scalar(p))
KM_VECTOR(relu_tile_int32, Plain, (uint32_t x), MaxInt, x, x, scalar(0))

}  // namespace ckernel
