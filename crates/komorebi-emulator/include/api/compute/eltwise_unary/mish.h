// x tanh(softplus(x)).
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(mish, Mode, ModeFlag, Mish, x)

}  // namespace ckernel
