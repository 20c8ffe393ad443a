// -x.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(negative, Negative, x)
KM_VECTOR(negative_tile_int32, (uint32_t x), SubInt, x, scalar(0), x)

}  // namespace ckernel
