// A load and a store.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(identity, Plain, Plain, Keep, x)
KM_VECTOR(identity_tile_uint32, Plain, (uint32_t x), Move, x, x)

}  // namespace ckernel
