// The error function and its complement.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(erf, Erf, x)
KM_UNARY(erfc, Erfc, x)

}  // namespace ckernel
