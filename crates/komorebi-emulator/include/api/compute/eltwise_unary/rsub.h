// A scalar minus x.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_SCALAR(rsub, SubRounded, scalar(p), x)

}  // namespace ckernel
