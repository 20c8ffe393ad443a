// x - tanh(x).
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(tanhshrink, Flag, Flag, Tanhshrink, x)

}  // namespace ckernel
