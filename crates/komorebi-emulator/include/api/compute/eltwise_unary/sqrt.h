// The square root.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(sqrt, Sqrt, x)

}  // namespace ckernel
