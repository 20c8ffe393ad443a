// From the registers to a circular buffer.
#pragma once

#include "komorebi/emulator/compute.h"

namespace ckernel {

/// Packs a register to the next reserved page of buffer `cb`, in the buffer's format. Only
/// `pack_tile<true>` looks at `tile`, and packs to that page from the write pointer.
template <bool at_tile = false>
KM_INLINE void pack_tile(uint32_t from, uint32_t cb, uint32_t tile = 0) {
    KM_CALL(pack_tile, from, cb, tile, at_tile);
}

/// Packs `tiles` registers in a row.
KM_INLINE void pack_block(uint32_t first, uint32_t cb, uint32_t tiles) {
    for (uint32_t tile = 0; tile < tiles; tile++) {
        pack_tile(first + tile, cb);
    }
}

}  // namespace ckernel
