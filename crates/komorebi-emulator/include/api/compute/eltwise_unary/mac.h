// a b + c.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(mac_tile_init, Floats, Mac)
KM_VECTOR(mac_tile, Floats, (uint32_t a, uint32_t b, uint32_t c, uint32_t to), Mac, to, a, b, c)

}  // namespace ckernel
