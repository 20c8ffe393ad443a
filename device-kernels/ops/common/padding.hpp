// Clearing the padding of a tile in L1. For the reader and the writer only.
//
// A tensor's padding may hold anything. That matters where an op sums over it, and where it shares
// an exponent of block float with real elements.
#pragma once

#include <string.h>

#include "komorebi/device/km_worker.hpp"

namespace ops {

/// Zeroes all but the first `rows` x `columns` elements of the tile at `address`, which is `height`
/// rows high and `bytes` long, and has `bits` to an element. It is not inlined, to save a
/// card's room for code.
__attribute__((noinline)) inline void clear_padding(uint32_t address, uint32_t bytes, uint32_t bits,
                                                    uint32_t height, uint32_t rows,
                                                    uint32_t columns) {
    if (rows >= height && columns >= 32) {
        return;
    }
    const uint32_t face_rows = height < 16 ? height : 16;
    const uint32_t row_bytes = 2 * bits;
    // Exponents come first, and do not matter to an element that is zero.
    auto* face = reinterpret_cast<uint8_t*>(const_cast<uint32_t*>(km::l1(address)));
    face += bytes - 2 * height * row_bytes;
    km::target::fence();
    for (uint32_t top = 0; top < height; top += 16) {
        for (uint32_t left = 0; left < 32; left += 16, face += face_rows * row_bytes) {
            uint32_t kept = rows <= top || columns <= left ? 0 : rows - top;
            kept = kept < face_rows ? kept : face_rows;
            memset(face + kept * row_bytes, 0, (face_rows - kept) * row_bytes);
            const uint32_t kept_bits = (columns - left) * bits;
            for (uint32_t row = 0; row < kept && columns - left < 16; row++) {
                uint8_t* line = face + row * row_bytes;
                if (kept_bits % 8 != 0) {
                    line[kept_bits / 8] &= 0x0F;
                }
                memset(line + (kept_bits + 7) / 8, 0, row_bytes - (kept_bits + 7) / 8);
            }
        }
    }
    km::target::fence();
}

}  // namespace ops
