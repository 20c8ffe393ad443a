// A scalar divided by x.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(rdiv_tile_init, Plain, Div)

KM_INLINE void rdiv_tile(uint32_t x, uint32_t p, VectorMode mode = VectorMode::RC) {
    vector_in(mode, kmw_Div, x, km::emulator::scalar(p), x);
}

}  // namespace ckernel
