// log(1 + x).
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(log1p, Flags2, Flags2, Log1p, x)

}  // namespace ckernel
