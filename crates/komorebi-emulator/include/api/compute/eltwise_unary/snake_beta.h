// x + sin(alpha x)^2 / beta.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(snake_beta_tile_init, Plain, Snake)
KM_VECTOR(snake_beta_tile, FloatsFlag, (uint32_t x, uint32_t alpha, uint32_t beta, uint32_t to),
          Snake, to, x, alpha, beta)

}  // namespace ckernel
