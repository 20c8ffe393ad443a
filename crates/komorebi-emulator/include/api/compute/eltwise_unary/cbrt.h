// The cube root.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(cbrt, Plain, Flag, Cbrt, x)

}  // namespace ckernel
