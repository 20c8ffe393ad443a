// log(1 + exp(beta x)) / beta, and x itself once beta x passes a limit.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(softplus_tile_init, Plain, Softplus)
KM_VECTOR(softplus_tile, Flag, (uint32_t x, uint32_t beta, uint32_t inverse, uint32_t limit),
          Softplus, x, x, scalar(beta), scalar(inverse), scalar(limit))

}  // namespace ckernel
