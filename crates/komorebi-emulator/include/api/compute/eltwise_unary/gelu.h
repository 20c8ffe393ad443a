// GELU, and its form with tanh.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(gelu, Gelu, x)
KM_UNARY(gelu_tanh, GeluTanh, x)

}  // namespace ckernel
