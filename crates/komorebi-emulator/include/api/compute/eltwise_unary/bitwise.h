// Bitwise operations with a scalar.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_SCALAR(bitwise_and, Plain, Integers, And, x, scalar(p))
KM_SCALAR(bitwise_or, Plain, Integers, Or, x, scalar(p))
KM_SCALAR(bitwise_xor, Plain, Integers, Xor, x, scalar(p))

}  // namespace ckernel
