// Circular and hyperbolic functions, and their inverses.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(sin, Sin, x)
KM_UNARY(cos, Cos, x)
KM_UNARY(tan, Tan, x)
KM_UNARY(asin, Asin, x)
KM_UNARY(acos, Acos, x)
KM_UNARY(atan, Atan, x)
KM_UNARY(sinh, Sinh, x)
KM_UNARY(cosh, Cosh, x)
KM_UNARY(asinh, Asinh, x)
KM_UNARY(acosh, Acosh, x)
KM_UNARY(atanh, Atanh, x)

}  // namespace ckernel
