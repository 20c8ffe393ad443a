// a + p b / c.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(addcdiv_tile_init, Plain, Addcdiv)
KM_VECTOR(addcdiv_tile, FloatsFlag, (uint32_t a, uint32_t b, uint32_t c, uint32_t to, uint32_t p),
          Addcdiv, to, a, b, c, scalar(p))

}  // namespace ckernel
