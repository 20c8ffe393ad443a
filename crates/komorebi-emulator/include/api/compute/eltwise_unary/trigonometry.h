// Circular and hyperbolic functions, and their inverses.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(sin, Plain, Flag, Sin, x)
KM_UNARY(cos, Plain, Flag, Cos, x)
KM_UNARY(tan, Plain, Flag, Tan, x)
KM_UNARY(asin, Flag, Flag, Asin, x)
KM_UNARY(acos, Flag, Flag, Acos, x)
KM_UNARY(atan, Flag, Flag, Atan, x)
KM_UNARY(sinh, Flag, Flag, Sinh, x)
KM_UNARY(cosh, Flag, Flag, Cosh, x)
KM_UNARY(asinh, Flag, Flag, Asinh, x)
KM_UNARY(acosh, Flag, Flag, Acosh, x)
KM_UNARY(atanh, Flag, Flag, Atanh, x)

}  // namespace ckernel
