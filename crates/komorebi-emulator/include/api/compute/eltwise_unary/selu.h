// The scaled exponential linear unit.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(selu_tile_init, Plain, Elu)
KM_VECTOR(selu_tile, Flag, (uint32_t x, uint32_t scale, uint32_t alpha), Elu, x, x, scalar(alpha),
          real(1), scalar(scale))

}  // namespace ckernel
