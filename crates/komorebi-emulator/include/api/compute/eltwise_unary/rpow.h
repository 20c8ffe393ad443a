// A scalar to the power x.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_SCALAR(rpow, Power, scalar(p), x)

}  // namespace ckernel
