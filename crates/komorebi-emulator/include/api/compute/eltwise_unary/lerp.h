// a + weight (b - a).
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(lerp_tile_init, Plain, Lerp)
KM_VECTOR(lerp_tile, FloatsFlag, (uint32_t a, uint32_t b, uint32_t weight, uint32_t to), Lerp, to,
          a, b, weight)

}  // namespace ckernel
