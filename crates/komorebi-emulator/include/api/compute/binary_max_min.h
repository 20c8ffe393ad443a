// The larger and the smaller of two registers.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(binary_max_tile_init, Plain, Max)
KM_VECTOR_INIT(binary_min_tile_init, Plain, Min)
KM_PAIR(binary_max_int32, Plain, Plain, MaxInt, a, b)
KM_PAIR(binary_min_int32, Plain, Plain, MinInt, a, b)

KM_INLINE void binary_max_tile(uint32_t a, uint32_t b, uint32_t to,
                               VectorMode mode = VectorMode::RC) {
    km::emulator::vector_in(mode, kmw_Max, to, a, b);
}

KM_INLINE void binary_min_tile(uint32_t a, uint32_t b, uint32_t to,
                               VectorMode mode = VectorMode::RC) {
    km::emulator::vector_in(mode, kmw_Min, to, a, b);
}

}  // namespace ckernel
