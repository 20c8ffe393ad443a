// The error function and its complement.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(erf, Flag, Flag, Erf, x)
KM_UNARY(erfc, Plain, Plain, Erfc, x)

}  // namespace ckernel
