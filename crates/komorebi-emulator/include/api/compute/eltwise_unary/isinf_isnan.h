// Tests for values that are not finite. True is 1.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(isinf, IsInf, x)
KM_UNARY(isnan, IsNan, x)
KM_UNARY(isfinite, IsFinite, x)
KM_UNARY(isposinf, Equal, x, real(__builtin_inff()))
KM_UNARY(isneginf, Equal, x, real(-__builtin_inff()))

}  // namespace ckernel
