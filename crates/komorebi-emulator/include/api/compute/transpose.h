// From a circular buffer to a register, transposed.
#pragma once

#include "api/compute/common.h"

namespace ckernel {

template <bool = DST_ACCUM_MODE>
KM_INLINE void transpose_init(uint32_t) {
    KM_CALL(configure, km::emulator::kTranspose, 0);
}

template <bool = DST_ACCUM_MODE>
KM_INLINE void transpose_tile(uint32_t cb, uint32_t tile, uint32_t to) {
    KM_CALL(copy_tile, km::emulator::kTranspose, km::emulator::tile(cb, tile), to);
}

KM_INLINE void transpose_block(uint32_t cb, uint32_t first, uint32_t to, uint32_t tiles) {
    for (uint32_t tile = 0; tile < tiles; tile++) {
        transpose_tile(cb, first + tile, to + tile);
    }
}

}  // namespace ckernel
