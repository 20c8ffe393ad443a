// From the registers to a circular buffer.
#pragma once

#include "komorebi/emulator/compute.h"

namespace ckernel {

/// Packs a register to the next reserved page of buffer `cb`, in the buffer's format. Only
/// `pack_tile<true>` looks at `tile`, and packs to that page from the write pointer.
template <bool at_tile = false, bool = DST_ACCUM_MODE>
KM_INLINE void pack_tile(uint32_t from, uint32_t cb, uint32_t tile = 0) {
    KM_CALL(pack_tile, from, cb, tile, at_tile);
}

/// Packs `tiles` registers in a row.
template <bool = DST_ACCUM_MODE>
KM_INLINE void pack_block(uint32_t first, uint32_t cb, uint32_t tiles) {
    for (uint32_t tile = 0; tile < tiles; tile++) {
        pack_tile(first + tile, cb);
    }
}

/// Sets the packer up for plain tiles. Its format stays.
KM_INLINE void pack_init(uint32_t) {
    KM_CALL(configure_packer, km::emulator::kLayout, km::emulator::kTiles);
}

/// While on, the packer adds to what a page holds, which must be bf16 or f32.
KM_INLINE void pack_reconfig_l1_acc(uint32_t on) {
    KM_CALL(configure_packer, km::emulator::kAccumulate, on);
}

KM_INLINE void pack_relu_config(const ReluConfig& relu) {
    KM_CALL(configure_packer, km::emulator::kRelu, relu.packed);
}

}  // namespace ckernel
