// Products of integers, which wrap.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_PAIR(mul_int, Integers, Integers, MulInt, a, b)

}  // namespace ckernel
