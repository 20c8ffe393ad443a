// -x.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(negative, Plain, Plain, Negative, x)
KM_VECTOR(negative_tile_int32, Plain, (uint32_t x), SubInt, x, scalar(0), x)

}  // namespace ckernel
