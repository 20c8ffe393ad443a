// A scalar minus x.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_SCALAR(rsub, Plain, Flag, SubRounded, scalar(p), x)

}  // namespace ckernel
