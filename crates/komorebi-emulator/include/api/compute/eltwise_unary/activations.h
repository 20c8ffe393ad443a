// Further activations.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(hardsigmoid, Plain, Plain, Hardsigmoid, x)
KM_UNARY(softsign, Plain, Plain, Softsign, x)
KM_SCALAR(softshrink, Plain, Plain, Softshrink, x, scalar(p))
KM_SCALAR(hardshrink, Plain, Plain, Hardshrink, x, scalar(p))
KM_VECTOR_INIT(celu_tile_init, Plain, Elu)
KM_VECTOR(celu_tile, Flag, (uint32_t x, uint32_t alpha, uint32_t inverse), Elu, x, x, scalar(alpha),
          scalar(inverse), real(1))

}  // namespace ckernel
