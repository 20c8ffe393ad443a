// The complement of each bit.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(bitwise_not, Plain, Plain, Xor, x, scalar(~0u))

}  // namespace ckernel
