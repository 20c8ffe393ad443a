// The exponential linear unit.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_SCALAR(elu, Plain, Flag, Elu, x, scalar(p), real(1), real(1))

}  // namespace ckernel
