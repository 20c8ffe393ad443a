// Printing part of a tile in a circular buffer.
//
//     DPRINT("{:.2f}", TileSlice(cb, 0, SliceRange::hw0_32_16()));
//
// The field's style applies to each element.
#pragma once

#include "komorebi/generated/kernel.h"
#include "komorebi/emulator/print.h"

/// Rows `h0` up to `h1` in steps of `hs`, and the same for columns.
struct SliceRange {
    uint8_t h0, h1, hs, w0, w1, ws;

    static constexpr SliceRange hw0_32_16() { return {0, 32, 16, 0, 32, 16}; }
    static constexpr SliceRange hw0_32_8() { return {0, 32, 8, 0, 32, 8}; }
    static constexpr SliceRange hw0_32_4() { return {0, 32, 4, 0, 32, 4}; }
    static constexpr SliceRange h0_w0_32() { return {0, 1, 1, 0, 32, 1}; }
    static constexpr SliceRange h0_32_w0() { return {0, 32, 1, 0, 1, 1}; }
};

constexpr bool TSLICE_INPUT_CB = true, TSLICE_OUTPUT_CB = false;
constexpr bool TSLICE_RD_PTR = true, TSLICE_WR_PTR = false;

namespace km::emulator {

/// Prints the bits that a register would hold of an element in this format.
KM_RUNTIME void print_element(uint32_t bits, DataFormat format, const Style& style) {
    const bool whole =
        format == DataFormat::UInt32 || format == DataFormat::UInt16 || format == DataFormat::UInt8;
    print_value(format == DataFormat::Int32 ? Printed(int32_t(bits))
                : whole                     ? Printed(bits)
                                            : Printed(__builtin_bit_cast(float, bits)),
                style);
}

}  // namespace km::emulator

/// Compute's tiles count from the buffer's front; a mover names the pointer. Without `untilize`,
/// the page is taken as 32 rows of 32, faces or not.
class TileSlice {
public:
#ifdef COMPILE_FOR_TRISC
    KM_INLINE TileSlice(uint8_t cb, int tile, const SliceRange& range, bool end_rows = true,
                        bool untilize = true)
        : cb_(cb),
          tile_(tile),
          range_(range),
          front_(true),
          end_rows_(end_rows),
          untilize_(untilize) {}
#else
    KM_INLINE TileSlice(uint8_t cb, int tile, const SliceRange& range, bool /*input*/,
                        bool front = NOC_INDEX == 0, bool end_rows = true, bool untilize = true)
        : cb_(cb),
          tile_(tile),
          range_(range),
          front_(front),
          end_rows_(end_rows),
          untilize_(untilize) {}
#endif

    KM_INLINE operator km::emulator::Printed() const { return {this, print}; }

private:
    static KM_RUNTIME void print(const char* object, const km::emulator::Style& style) {
        const auto& [cb, tile, range, front, end_rows, untilize] =
            *reinterpret_cast<const TileSlice*>(object);
        const uint32_t rows = unpack_tile_r_dim[cb], face_rows = rows < 16 ? rows : 16;
        ASSERT(range.hs > 0 && range.ws > 0 && range.w1 <= 32);
        for (uint32_t row = range.h0; row < range.h1 && row < rows; row += range.hs) {
            for (uint32_t column = range.w0; column < range.w1; column += range.ws) {
                const uint32_t at = row * 32 + column, face = at / 16 / face_rows;
                const uint32_t in_faces =
                    (face / 2 * 16 + at / 16 % face_rows) * 32 + face % 2 * 16 + at % 16;
                const uint32_t bits = KM_CALL(tile_element, uint64_t{tile} << 32 | cb, front,
                                              untilize ? at : in_faces);
                KM_CALL(print, " ", column != range.w0 || (!end_rows && row != range.h0));
                km::emulator::print_element(bits, get_dataformat(cb), style);
            }
            KM_CALL(print, "\n", end_rows);
        }
    }

    uint32_t cb_, tile_;
    SliceRange range_;
    bool front_, end_rows_, untilize_;
};

using TSLICE = TileSlice;
