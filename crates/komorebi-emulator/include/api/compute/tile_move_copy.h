// From a circular buffer to the registers.
#pragma once

#include "api/compute/reconfig_data_format.h"

namespace ckernel {

/// The flags exchange the two faces off the diagonal, and transpose each face.
template <bool = DST_ACCUM_MODE>
KM_INLINE void copy_init(uint32_t, uint32_t of_faces = 0, uint32_t within_faces = 0) {
    KM_CALL(configure, km::emulator::kCopy, (of_faces != 0) | (within_faces != 0) << 1);
}

/// Replaces a register by a tile, counted from the buffer's front. An f32 tile is narrowed on the
/// way, unless its buffer unpacks to the registers.
template <bool = DST_ACCUM_MODE>
KM_INLINE void copy_tile(uint32_t cb, uint32_t tile, uint32_t to) {
    KM_CALL(copy_tile, km::emulator::kCopy, km::emulator::tile(cb, tile), to);
}

KM_INLINE void copy_block(uint32_t cb, uint32_t first, uint32_t to, uint32_t tiles) {
    for (uint32_t tile = 0; tile < tiles; tile++) {
        copy_tile(cb, first + tile, to + tile);
    }
}

// The older names.

KM_INLINE void copy_tile_init(uint32_t cb) { copy_init(cb); }

KM_INLINE void copy_tile_to_dst_init_short(uint32_t cb, uint32_t of_faces = 0,
                                           uint32_t within_faces = 0) {
    copy_init(cb, of_faces, within_faces);
}

KM_INLINE void copy_tile_to_dst_init_short_with_dt(uint32_t old, uint32_t cb,
                                                   uint32_t of_faces = 0) {
    reconfig_data_format_srca(old, cb);
    copy_init(cb, of_faces);
}

}  // namespace ckernel
