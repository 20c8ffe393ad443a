// Further activations.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(hardsigmoid, Hardsigmoid, x)
KM_UNARY(softsign, Softsign, x)
KM_SCALAR(softshrink, Softshrink, x, scalar(p))
KM_SCALAR(hardshrink, Hardshrink, x, scalar(p))
KM_VECTOR_INIT(celu_tile_init, Elu)
KM_VECTOR(celu_tile, (uint32_t x, uint32_t alpha, uint32_t inverse), Elu, x, x, scalar(alpha),
          scalar(inverse), real(1))

}  // namespace ckernel
