// The square root.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(sqrt, Plain, Flags2, Sqrt, x)

}  // namespace ckernel
