// What the kernels of a decoder's ops share: a few buffers, and moving tiles and rows of bf16.
#pragma once

#include "common/share.hpp"

namespace ops {

/// Of f32, with full sync.
constexpr uint32_t kRegisters = 8;

// `src/ops/decoding/program.rs` declares these.
constexpr uint32_t kOnes = 15;     // a whole tile of ones, which is never popped
constexpr uint32_t kSquares = 27;  // f32: partial sums of each row's squares
constexpr uint32_t kScale = 28;    // f32: each row is filled with 1 / its root mean square

constexpr uint32_t kTileBytes = 2048;
constexpr uint32_t kHalfRowBytes = 32;

/// Where the left (0) or right (1) half of a row is, in a tile of `height` rows.
KM_INLINE constexpr uint32_t half_row(uint32_t height, uint32_t row, uint32_t half) {
    return ((row / 16 * 2 + half) * smaller(height, 16) + row % 16) * kHalfRowBytes;
}

/// Gives up unless `index` is below `length`. The host cannot check a sequence's scalar.
KM_INLINE bool check_index(const km::Waiter& kernel, uint32_t index, uint32_t length) {
    return index < length ||
           kernel.give_up(km::kGaveBadItem, {km::kWhereArguments, index, length}, km::kCauseIndex);
}

#ifndef COMPILE_FOR_TRISC

/// Fills kOnes. A mover calls it once, before its loop.
inline void make_ones() {
    cb_reserve_back(kOnes, 1);
    volatile tt_l1_ptr uint32_t* pairs = km::l1(get_write_ptr(kOnes));
    for (uint32_t pair = 0; pair < kTileBytes / 4; pair++) {
        pairs[pair] = 0x3F803F80;
    }
    cb_push_back(kOnes, 1);
}

/// Starts reading `count` pages, `step` apart, to the L1 address `to`.
inline void read_pages(const km::In& tensor, uint32_t first, uint32_t count, uint32_t to,
                       uint32_t step = 1) {
    const uint32_t bytes = tensor.page_size;
    for (uint32_t page = 0; page < count; page++) {
        noc_async_read(tensor.get_noc_addr(first + page * step), to + page * bytes, bytes);
    }
}

/// Starts writing `count` pages from the L1 address `from`.
inline void write_pages(uint32_t from, const km::Out& tensor, uint32_t first, uint32_t count) {
    const uint32_t bytes = tensor.page_size;
    for (uint32_t page = 0; page < count; page++) {
        noc_async_write(from + page * bytes, tensor.get_noc_addr(first + page), bytes);
    }
}

/// Starts writing one row of the tile at `from`, which is `height` rows high, to a row of a page.
template <class Tensor>
inline void write_row(uint32_t from, uint32_t height, uint32_t row, const Tensor& tensor,
                      uint32_t page, uint32_t to_row) {
    const uint32_t to_height = tensor.page_size / (2 * kHalfRowBytes);
    for (uint32_t half = 0; half < 2; half++) {
        noc_async_write(from + half_row(height, row, half),
                        tensor.get_noc_addr(page, half_row(to_height, to_row, half)),
                        kHalfRowBytes);
    }
}

#endif

}  // namespace ops
