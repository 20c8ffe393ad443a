// A scalar to the power x.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_SCALAR(rpow, Plain, Flag, Power, scalar(p), x)

}  // namespace ckernel
