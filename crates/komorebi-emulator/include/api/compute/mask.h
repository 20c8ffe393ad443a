// Replacing a register's values where a mask is zero. As on a card, the mask is the next register,
// whatever the second argument says.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(mask_tile_init, Plain, Select)

KM_INLINE void mask_tile(uint32_t x, uint32_t, DataFormat format = DataFormat::Float16_b) {
    ASSERT(format == DataFormat::Float16_b ||
           format == DataFormat::Int32);  // or a card does nothing
    vector(format == DataFormat::Int32 ? kmw_SelectInt : kmw_Select, x, x + 1, x,
           km::emulator::scalar(0));
}

KM_INLINE void mask_posinf_tile(uint32_t x, uint32_t) {
    vector(kmw_Select, x, x + 1, x, km::emulator::real(__builtin_inff()));
}

}  // namespace ckernel
