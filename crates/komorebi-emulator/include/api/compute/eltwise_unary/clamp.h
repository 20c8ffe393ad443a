// Keeping values between two limits.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(clamp_tile_init, Plain, Clamp)
KM_VECTOR(clamp_tile, Plain, (uint32_t x, uint32_t low, uint32_t high), Clamp, x, x, scalar(low),
          scalar(high))

}  // namespace ckernel
