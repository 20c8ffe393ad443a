// From a whole row of tiles to rows. The emulator models one speed for this and the plain way.
#pragma once

#include "api/compute/pack_untilize.h"

namespace ckernel {

template <uint32_t width, bool = DST_ACCUM_MODE>
KM_INLINE void fast_untilize_init(uint32_t cb, uint32_t out) {
    pack_untilize_init<1, width>(cb, out);
}

template <uint32_t width, bool = DST_ACCUM_MODE>
KM_INLINE void fast_untilize_init_skip_remap(uint32_t cb, uint32_t out) {
    fast_untilize_init<width>(cb, out);
}

template <uint32_t width, bool = DST_ACCUM_MODE>
KM_INLINE void fast_untilize_block(uint32_t cb, uint32_t out, uint32_t first = 0, uint32_t to = 0) {
    for (uint32_t tile = 0; tile < width; tile++) {
        acquire_dst();
        copy_tile(cb, first + tile, 0);
        pack_untilize_dest<1, width>(out, 1, to + tile);
        release_dst();
    }
}

template <uint32_t width, bool = DST_ACCUM_MODE>
KM_INLINE void fast_untilize_uninit(uint32_t out) {
    pack_untilize_uninit(out);
}

}  // namespace ckernel
