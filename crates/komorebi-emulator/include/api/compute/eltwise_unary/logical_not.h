// 1 for zero, and 0 for anything else.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(logical_not_tile_init, Equal)

template <DataFormat format>
KM_INLINE void logical_not_tile(uint32_t x) {
    vector(km::emulator::is_integer(format) ? kmw_EqualInt : kmw_Equal, x, x,
           km::emulator::scalar(0));
}

}  // namespace ckernel
