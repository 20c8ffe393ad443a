// Replacing the values up to a limit.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(threshold_tile_init, Plain, Threshold)
KM_VECTOR(threshold_tile, Plain, (uint32_t x, uint32_t limit, uint32_t other), Threshold, x, x,
          scalar(limit), scalar(other))

}  // namespace ckernel
