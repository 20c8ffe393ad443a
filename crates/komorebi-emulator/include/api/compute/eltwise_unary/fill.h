// Filling a register with one value.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(fill_tile_init, Plain, Keep)

KM_INLINE void fill_tile(uint32_t to, float value) { KM_CALL(fill_tile, to, value); }

KM_VECTOR(fill_tile_bitcast, Plain, (uint32_t to, uint32_t bits), Keep, to, scalar(bits))
KM_VECTOR(fill_tile_int, Integers, (uint32_t to, uint32_t value), Move, to, scalar(value))

}  // namespace ckernel
