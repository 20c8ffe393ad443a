// Tests for values that are not finite. True is 1.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(isinf, Plain, Plain, IsInf, x)
KM_UNARY(isnan, Plain, Plain, IsNan, x)
KM_UNARY(isfinite, Plain, Plain, IsFinite, x)
KM_UNARY(isposinf, Plain, Plain, Equal, x, real(__builtin_inff()))
KM_UNARY(isneginf, Plain, Plain, Equal, x, real(-__builtin_inff()))

}  // namespace ckernel
