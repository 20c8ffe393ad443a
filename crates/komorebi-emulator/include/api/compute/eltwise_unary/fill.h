// Filling a register with one value.
#pragma once

#include "api/compute/common.h"

namespace ckernel {

KM_INLINE void fill_tile_init() { km::emulator::vector_init(); }
KM_INLINE void fill_tile(uint32_t to, float value) { KM_CALL(fill_tile, to, value); }

}  // namespace ckernel
