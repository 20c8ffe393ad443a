// From tiles to rows. The rows are `width` tiles wide, and are written `block` tiles at a time.
#pragma once

#include "api/compute/common.h"

namespace ckernel {

/// Sets the packer up, its format too, for pack_untilize_dest().
template <uint32_t block = 8, uint32_t width = block, bool narrow = false, uint32_t = TILE_C_DIM,
          bool dense = false, bool = true, bool = DST_ACCUM_MODE>
KM_INLINE void pack_untilize_dest_init(uint32_t out) {
    static_assert(!narrow && !dense,
                  "the emulator lacks pack_untilize_dest_init's narrow and dense rows");
    pack_reconfig_data_format(out);
    KM_CALL(configure_packer, km::emulator::kLayout, km::emulator::kRows);
}

/// Packs `rows` x `block` registers from `first + offset`, as block number `column` of the rows at
/// the write pointer.
template <uint32_t block = 8, uint32_t width = block, bool diagonal = false, bool narrow = false,
          uint32_t = TILE_C_DIM, uint32_t first = 0, bool dense = false>
KM_INLINE void pack_untilize_dest(uint32_t out, uint32_t rows = 1, uint32_t column = 0,
                                  uint32_t offset = 0) {
    static_assert(!diagonal && !narrow && !dense,
                  "the emulator lacks pack_untilize_dest's diagonal, narrow and dense rows");
    for (uint32_t tile = 0; tile < rows * block; tile++) {
        const uint32_t to = tile / block * width + column * block + tile % block;
        KM_CALL(pack_rows, first + offset + tile, out, to, width);
    }
}

template <uint32_t block = 8, uint32_t width = block, bool = DST_ACCUM_MODE>
KM_INLINE void pack_untilize_init(uint32_t cb, uint32_t out) {
    copy_init(cb);
    pack_untilize_dest_init<block, width>(out);
}

template <uint32_t block = 8, uint32_t width = block, bool = DST_ACCUM_MODE>
KM_INLINE void pack_untilize_init_skip_remap(uint32_t cb, uint32_t out) {
    pack_untilize_init<block, width>(cb, out);
}

/// Takes `block` tiles from the front, through the registers, which must not be acquired. As in
/// 0.81, each of `times` turns takes the same tiles to the same place.
template <uint32_t block = 8, uint32_t width = block, bool = DST_ACCUM_MODE>
KM_INLINE void pack_untilize_block(uint32_t cb, uint32_t times, uint32_t out, uint32_t column = 0) {
    for (; times > 0; times--) {
        acquire_dst();
        copy_block(cb, 0, 0, block);
        pack_untilize_dest<block, width>(out, 1, column);
        release_dst();
    }
}

template <bool = DST_ACCUM_MODE>
KM_INLINE void pack_untilize_uninit(uint32_t out) {
    pack_reconfig_data_format(out);
    pack_init(out);
}

}  // namespace ckernel
