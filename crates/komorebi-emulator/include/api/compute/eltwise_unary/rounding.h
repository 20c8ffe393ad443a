// Rounding to whole numbers, or to decimals with ties to even.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(rounding_op_tile_init, Plain, Floor)
KM_VECTOR(floor_tile, Plain, (uint32_t x), Floor, x, x)
KM_VECTOR(ceil_tile, Plain, (uint32_t x), Ceil, x, x)
KM_VECTOR(trunc_tile, Plain, (uint32_t x), Trunc, x, x)
KM_VECTOR(frac_tile, Plain, (uint32_t x), Frac, x, x)

KM_INLINE void round_tile(uint32_t x, int32_t decimals) {
    vector(kmw_Round, x, x, km::emulator::real(__builtin_powif(10, decimals)));
}

}  // namespace ckernel
