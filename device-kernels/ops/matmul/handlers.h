// C = A B, for tiled tensors.
//
// C is cut into blocks that fill the registers, and each core takes a run of them in row-major
// order. A block is summed over all of k in the registers, in steps of a few tiles. If a block's
// rows of A fit in L1 they stay there for the next block of the row, and only B streams.
//
// Blocks and steps at the edges are smaller, but take whole items of each buffer.
#pragma once

#include "komorebi/device/km_worker.hpp"

constexpr uint32_t kHandlerMatmul = 1;

constexpr uint32_t kLeft = 0;     // an item is `rows` x `step` tiles of A
constexpr uint32_t kRight = 1;    // `step` x `columns` tiles of B
constexpr uint32_t kOutput = 16;  // `rows` x `columns` tiles of C

/// One block of C, in tiles.
struct Block {
    uint32_t row, column;
    uint32_t rows, columns;
    bool loads_left;  // its rows of A are not in L1 yet
    bool drops_left;  // and the next block does not use them
};

/// A command's arguments. Lengths are in tiles.
struct Product {
    uint32_t a, b, c;
    uint32_t m, k, n;
    uint32_t rows, columns, step;
    bool keep_left;

    explicit Product(const km_command_t& command)
        : a(command.a0),
          b(command.a1),
          c(command.a2),
          m(command.a3),
          k(command.a4),
          n(command.a5),
          rows(command.a6),
          columns(command.a7),
          step(command.a8),
          keep_left(command.a9) {}

    static uint32_t smaller(uint32_t x, uint32_t y) { return x < y ? x : y; }

    /// The length of the step that starts at tile `first` of k.
    uint32_t depth(uint32_t first) const { return smaller(step, k - first); }

    /// Calls `visit(block)` for each of a core's blocks, for as long as that returns true.
    template <class Visit>
    bool for_blocks(const km::Group& group, Visit visit) const {
        const uint32_t across = (n + columns - 1) / columns;
        const km::Partition share =
            km::partition((m + rows - 1) / rows * across, group.rank, group.size);
        for (uint32_t index = 0; index < share.len; index++) {
            const uint32_t row = (share.start + index) / across * rows;
            const uint32_t column = (share.start + index) % across * columns;
            const bool first = index == 0 || column == 0;
            const bool last = index + 1 == share.len || column + columns >= n;
            if (!visit(Block{row, column, smaller(rows, m - row), smaller(columns, n - column),
                             first || !keep_left, last || !keep_left})) {
                return false;
            }
        }
        return true;
    }
};
