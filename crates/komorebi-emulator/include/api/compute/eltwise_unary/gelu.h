// GELU, and its form with tanh.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(gelu, Flags2, Flags2, Gelu, x)
KM_UNARY(gelu_tanh, Flag, Flags2, GeluTanh, x)

}  // namespace ckernel
