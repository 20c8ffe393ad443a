// Tiles in L1, which have a card's layout: faces of 16 x 16, each row by row.
#pragma once

#include "komorebi/generated/kernel.h"

namespace km::cuda {

struct Tile {
    uint32_t address;
    DataFormat format;
    uint32_t rows;
};

KM_INLINE Tile tile_at(uint32_t cb, uint32_t first, uint32_t page) {
    return {page_address(cb, first, page, get_tile_size(cb)), get_dataformat(cb),
            get_tile_hw(cb) / 32};
}

/// A tile, counted from a buffer's front.
KM_INLINE Tile front_tile(uint32_t cb, uint32_t page) {
    return tile_at(cb, front_address(cb), page);
}

/// The number of an element, in the order that they are stored.
KM_INLINE uint32_t element_index(const Tile& tile, uint32_t row, uint32_t column) {
    const uint32_t face = row / 16 * 2 + column / 16;
    return (face * min(tile.rows, 16u) + row % 16) * 16 + column % 16;
}

/// Block float starts with an exponent for each row of a face.
KM_INLINE uint32_t magnitudes(const Tile& tile) {
    return tile.address + (2 * tile.rows + 15) / 16 * 16;
}

template <DataFormat F>
struct FormatTag {
    static constexpr DataFormat format = F;
};

/// Calls `body(FormatTag<format>())`.
template <class Body>
KM_INLINE void with_format(DataFormat format, Body body) {
    const auto tried = [&](auto tag) KM_LAMBDA {
        if constexpr (in_use(decltype(tag)::format)) {
            if (format == decltype(tag)::format) {
                body(tag);
                return true;
            }
        }
        return false;
    };
    using enum DataFormat;
    if (!(tried(FormatTag<Float16_b>()) || tried(FormatTag<Float32>()) ||
          tried(FormatTag<Bfp8_b>()) || tried(FormatTag<Bfp4_b>()) || tried(FormatTag<Int32>()) ||
          tried(FormatTag<UInt32>()) || tried(FormatTag<UInt16>()) || tried(FormatTag<UInt8>()))) {
        fault(kNoArithmetic, uint32_t(format));
    }
}

/// As on a card, a sign with no magnitude is minus infinity.
KM_INLINE uint32_t widen(uint32_t exponent, uint32_t element) {
    const uint32_t sign = (element & 0x80) << 24, magnitude = element & 0x7F;
    const int32_t bits = __float_as_int(float(magnitude)) + (int32_t(exponent) - 133) * (1 << 23);
    return magnitude == 0 ? (sign ? 0xFF800000 : 0) : bits < 1 << 23 ? 0 : sign | bits;
}

/// One element. Those below a short tile are zero.
template <DataFormat F>
KM_INLINE float element(FormatTag<F>, const Tile& tile, uint32_t row, uint32_t column) {
    if (row >= tile.rows) {
        return 0.0f;
    }
    const uint32_t index = element_index(tile, row, column);
    uint32_t bits;
    if constexpr (F == DataFormat::Float16_b || F == DataFormat::UInt16) {
        bits = uint32_t{at<uint16_t>(tile.address)[index]} << (F == DataFormat::UInt16 ? 0 : 16);
    } else if constexpr (F == DataFormat::UInt8) {
        bits = at<uint8_t>(tile.address)[index];
    } else if constexpr (F == DataFormat::Bfp8_b) {
        bits = widen(at<uint8_t>(tile.address)[index / 16], at<uint8_t>(magnitudes(tile))[index]);
    } else if constexpr (F == DataFormat::Bfp4_b) {
        const uint32_t nibble = at<uint8_t>(magnitudes(tile))[index / 2] >> index % 2 * 4 & 15;
        bits = widen(at<uint8_t>(tile.address)[index / 16], nibble << 4);
    } else {
        bits = at<uint32_t>(tile.address)[index];
    }
    return __uint_as_float(bits);
}

struct Position {
    uint32_t row, column;
};

/// The face whose element at (row, column) of the face is the tile's at `source(row, column)`.
template <class Source>
KM_INLINE Face gather(const Tile& tile, Source source) {
    Face face;
    with_format(tile.format, [&](auto tag) KM_LAMBDA {
        face = face_of([&](uint32_t index) KM_LAMBDA {
            const Position position = source(row_of(index), column_of(index));
            return element(tag, tile, position.row, position.column);
        });
    });
    return face;
}

/// The face that starts at (top, left) of a tile, or of its transpose.
KM_INLINE Face load_face(const Tile& tile, uint32_t top, uint32_t left, bool transposed = false) {
    return gather(tile, [&](uint32_t row, uint32_t column) KM_LAMBDA {
        return transposed ? Position{left + column, top + row} : Position{top + row, left + column};
    });
}

/// This warp's face of a tile.
KM_INLINE Face load_face(const Tile& tile) { return load_face(tile, face_top(), face_left()); }

/// A value as a sign over `Bits` bits under the exponent `shared`, rounded as the host rounds.
template <uint32_t Bits>
KM_INLINE uint32_t narrow(float value, uint32_t shared) {
    constexpr uint32_t dropped = 24 - Bits;
    const uint32_t bits = __float_as_uint(value), exponent = bits >> 23 & 0xFF;
    const uint32_t significand = exponent == 0 ? 0 : (bits & 0x7FFFFF) | 0x800000;
    const uint32_t aligned = significand >> min(shared - exponent, 31u);
    const uint32_t nearest =
        (aligned + (1u << (dropped - 1)) - 1 + (aligned >> dropped & 1)) >> dropped;
    const uint32_t magnitude = min(nearest, (1u << Bits) - 1);
    return magnitude == 0 ? 0 : bits >> 31 << Bits | magnitude;
}

/// The largest exponent in the face's row that has element `index`. Four lanes share a row.
KM_INLINE uint32_t row_exponent(const Face& face, uint32_t index) {
    const auto of = [&](uint32_t i) KM_LAMBDA { return __float_as_uint(face.value[i]) << 1 >> 24; };
    uint32_t most = max(max(of(index), of(index + 1)), max(of(index ^ 4), of((index ^ 4) + 1)));
    most = max(most, __shfl_xor_sync(kAllLanes, most, 1));
    return max(most, __shfl_xor_sync(kAllLanes, most, 2));
}

/// Stores this warp's face of a tile, two neighbours at a time.
KM_INLINE void store_face(const Tile& tile, const Face& face) {
    with_format(tile.format, [&](auto tag) KM_LAMBDA {
        constexpr DataFormat format = decltype(tag)::format;
        constexpr bool block = format == DataFormat::Bfp8_b || format == DataFormat::Bfp4_b;
#pragma unroll
        for (uint32_t index = 0; index < 8; index += 2) {
            const uint32_t shared = block ? row_exponent(face, index) : 0;
            const uint32_t row = face_top() + row_of(index);
            if (row >= tile.rows) {
                continue;
            }
            const uint32_t pair = element_index(tile, row, face_left() + column_of(index)) / 2;
            const float low = face.value[index], high = face.value[index + 1];
            const uint2 bits = {__float_as_uint(low), __float_as_uint(high)};
            if (block && column_of(index) == 0) {
                at<uint8_t>(tile.address)[pair / 8] = shared;
            }
            if constexpr (format == DataFormat::Float16_b) {
                at<uint32_t>(tile.address)[pair] = bf16_pair(low, high);
            } else if constexpr (format == DataFormat::Bfp8_b) {
                at<uint16_t>(magnitudes(tile))[pair] =
                    narrow<7>(low, shared) | narrow<7>(high, shared) << 8;
            } else if constexpr (format == DataFormat::Bfp4_b) {
                at<uint8_t>(magnitudes(tile))[pair] =
                    narrow<3>(low, shared) | narrow<3>(high, shared) << 4;
            } else if constexpr (format == DataFormat::UInt16) {
                at<uint32_t>(tile.address)[pair] = (bits.x & 0xFFFF) | bits.y << 16;
            } else if constexpr (format == DataFormat::UInt8) {
                at<uint16_t>(tile.address)[pair] = (bits.x & 0xFF) | bits.y << 8;
            } else {
                at<uint2>(tile.address)[pair] = bits;
            }
        }
    });
}

}  // namespace km::cuda
