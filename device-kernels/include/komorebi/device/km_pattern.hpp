// How the two movers share a stream's blocks, and which pages a block has. Any kernel may use
// these.
#pragma once

#include "komorebi/device/km_command.hpp"

namespace km {

constexpr uint32_t kMoverA = 0;  // the reader's processor
constexpr uint32_t kMoverB = 1;  // the writer's

/// Block k belongs to mover B if bit `k % length` of `owners` is set.
struct Pattern {
    uint32_t length;
    uint32_t owners;

    static constexpr uint32_t kMostLetters = 24;

    /// From the word that the host's `Pattern` gives as an argument.
    KM_INLINE static constexpr Pattern of(uint32_t word) { return {word & 0xFF, word >> 8}; }
    KM_INLINE constexpr uint32_t word() const { return length | owners << 8; }

    KM_INLINE constexpr bool valid() const {
        return length - 1 < kMostLetters && owners >> length == 0;
    }

    /// The mover of block `k`. With a pattern that is not valid it is A.
    KM_INLINE constexpr uint32_t owner(uint32_t k) const {
        return valid() ? owners >> k % length & 1 : kMoverA;
    }
};

/// A pattern from its letters, such as "AAAB". Any other letter makes it invalid.
KM_INLINE constexpr Pattern pattern(const char* letters) {
    Pattern result = {0, 0};
    for (; *letters != 0; letters++) {
        if (result.length == Pattern::kMostLetters || (*letters != 'A' && *letters != 'B')) {
            return {0, 0};
        }
        result.owners |= uint32_t{*letters == 'B'} << result.length++;
    }
    return result;
}

constexpr Pattern kPatternA = pattern("A");
constexpr Pattern kPatternB = pattern("B");
constexpr Pattern kPatternAB = pattern("AB");
constexpr Pattern kPatternAAAB = pattern("AAAB");
constexpr Pattern kPatternBBBBBAAA = pattern("BBBBBAAA");

/// Two buffers that carry one stream: a half for each mover.
struct BufferPair {
    uint32_t mover_a;
    uint32_t mover_b;

    KM_INLINE constexpr uint32_t half(uint32_t mover) const {
        return mover == kMoverA ? mover_a : mover_b;
    }
};

/// The buffer that holds block `k` of a stream, counted on across its repetitions.
KM_INLINE constexpr uint32_t block_half(const BufferPair& pair, const Pattern& pattern,
                                        uint32_t k) {
    return pair.half(pattern.owner(k));
}

/// The pages of a stream. Page (b, r, c) of the tensor is `first_page + b * block_step +
/// r * row_step + c * column_step`, and is page `r * row_pitch + c` of block b's item.
struct Walk {
    uint32_t first_page;
    uint32_t blocks, block_step;
    uint32_t rows, row_step;
    uint32_t columns, column_step;
    uint32_t row_pitch;
    uint32_t tiles_per_block;          // the pages of an item, however few a block has
    uint32_t last_rows, last_columns;  // of the last block

    /// `tiles` neighbouring pages.
    KM_INLINE static constexpr Walk run(uint32_t first_page, uint32_t tiles,
                                        uint32_t tiles_per_block) {
        const uint32_t each = tiles_per_block;
        const uint32_t blocks = tiles == 0 || each == 0 ? 0 : (tiles - 1) / each + 1;
        const uint32_t last = blocks == 0 ? each : tiles - (blocks - 1) * each;
        return {first_page, blocks, each, 1, 0, each, 1, each, each, 1, last};
    }

    /// Whether each block lies within an item, with no two of its pages in one place.
    KM_INLINE constexpr bool valid() const {
        return rows > 0 && columns > 0 && (rows == 1 || columns <= row_pitch) &&
               uint64_t{rows - 1} * row_pitch + columns <= tiles_per_block && last_rows <= rows &&
               last_columns <= columns;
    }
};

}  // namespace km
