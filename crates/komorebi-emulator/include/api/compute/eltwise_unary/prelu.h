// A rectifier with a slope.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_SCALAR(prelu, Plain, Plain, LeakyRelu, x, scalar(p))

}  // namespace ckernel
