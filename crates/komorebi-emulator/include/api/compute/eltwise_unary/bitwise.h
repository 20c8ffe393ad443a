// Bitwise operations with a scalar.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_SCALAR(bitwise_and, And, x, scalar(p))
KM_SCALAR(bitwise_or, Or, x, scalar(p))
KM_SCALAR(bitwise_xor, Xor, x, scalar(p))

}  // namespace ckernel
