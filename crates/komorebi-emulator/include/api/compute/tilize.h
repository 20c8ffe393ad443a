// From rows in one circular buffer to tiles in another. The registers must not be acquired.
#pragma once

#include "api/compute/common.h"

namespace ckernel {

/// The rows are `width` tiles wide.
template <bool = DST_ACCUM_MODE>
KM_INLINE void tilize_init(uint32_t /*cb*/, uint32_t width, uint32_t /*out*/) {
    KM_CALL(configure, km::emulator::kTilize, width);
    KM_CALL(configure_packer, km::emulator::kLayout, km::emulator::kTilized);
}

KM_INLINE void tilize_init_short_with_dt(uint32_t old, uint32_t cb, uint32_t width, uint32_t out) {
    reconfig_data_format_srca(old, cb);
    tilize_init(cb, width, out);
}

/// Makes `tiles` tiles, from tile `first` of the rows at the front, at reserved page `to` and on.
template <bool = DST_ACCUM_MODE>
KM_INLINE void tilize_block(uint32_t cb, uint32_t tiles, uint32_t out, uint32_t first = 0,
                            uint32_t to = 0) {
    for (uint32_t tile = 0; tile < tiles; tile++) {
        acquire_dst();
        KM_CALL(tilize_tile, cb, first + tile);
        KM_CALL(pack_tile, 0, out, to + tile, 2);
        release_dst();
    }
}

KM_INLINE void tilize_uninit(uint32_t /*cb*/, uint32_t out) {
    KM_CALL(configure, km::emulator::kNothing, 0);
    pack_init(out);
}

// A card has a quicker way to the same tiles. The emulator models one speed.

KM_INLINE void fast_tilize_init(uint32_t cb, uint32_t width, uint32_t out) {
    tilize_init(cb, width, out);
}
KM_INLINE void fast_tilize_init_skip_remap(uint32_t cb, uint32_t width, uint32_t out) {
    tilize_init(cb, width, out);
}
KM_INLINE void fast_tilize_block(uint32_t cb, uint32_t tiles, uint32_t out, uint32_t first = 0,
                                 uint32_t to = 0) {
    tilize_block(cb, tiles, out, first, to);
}
KM_INLINE void fast_tilize_uninit(uint32_t cb, uint32_t out, uint32_t /*width*/) {
    tilize_uninit(cb, out);
}

}  // namespace ckernel
