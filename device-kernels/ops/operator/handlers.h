// C = A B + beta C, for a small constant A and very wide B and C.
//
// Columns are independent, so the work is cut into items of a few hundred columns, and each core
// takes a run of them. The movers bring an item's part of every row into L1 and take it out again.
// They are the same for all three compute kernels: `unrolled.h`, `looped.h` and `tensix.h`.
//
// The table holds A in rows without its zeros. First come beta and the terms' values, as elements;
// then, as words, where each row's terms end, and each term's column.
#pragma once

#include "komorebi/device/km_worker.hpp"

constexpr uint32_t kHandlerApply = 1;

constexpr uint32_t kInput = 0;    // an item of B
constexpr uint32_t kTable = 1;    // one page
constexpr uint32_t kOld = 2;      // an item of C, unless beta is 0
constexpr uint32_t kOutput = 16;  // an item of C

/// The columns of a strip take this many bytes of a row, and those of a panel this many.
constexpr uint32_t kStripBytes = 64;
constexpr uint32_t kPanelBytes = 4096;

/// The program's arguments.
struct Shape {
    uint32_t m, k, terms;
    uint32_t item_bytes;   // of one row
    uint32_t table_bytes;  // 0: A is in the code
    bool panels;           // a page of B or C is a panel, and not a row
    bool row_pages;        // each row of an item is a page of its buffer, and not the whole item
    bool reads_b, reads_c;

    template <class Kernel>
    explicit Shape(const Kernel& kernel)
        : m(kernel.arg(0)),
          k(kernel.arg(1)),
          terms(kernel.arg(2)),
          item_bytes(kernel.arg(3)),
          table_bytes(kernel.arg(4)),
          panels(kernel.arg(5)),
          row_pages(kernel.arg(6)),
          reads_b(terms != 0),
          reads_c(kernel.arg(7)) {}

    /// The pages of a buffer that an item with `rows` rows takes.
    uint32_t pages(uint32_t rows) const { return row_pages ? rows : 1; }
};

/// B or C: a tensor, and the corner at which the matrix starts in it.
struct Matrix {
    uint32_t address, page_bytes, first_row, first_byte;
};

/// Some columns: `bytes` bytes of each row, from byte `first`.
struct Item {
    uint32_t first, bytes;
};

/// A command's arguments.
struct Apply {
    Matrix b, c;
    uint32_t table, row_bytes;

    explicit Apply(const km_command_t& command)
        : b{command.a0, command.a1, command.a2, command.a3},
          c{command.a4, command.a5, command.a6, command.a7},
          table(command.a8),
          row_bytes(command.a9) {}
};

/// Calls `visit(item)` for each of a core's items, until that returns false.
template <class Visit>
bool for_items(const km::Group& group, uint32_t row_bytes, uint32_t item_bytes, Visit visit) {
    const uint32_t items = row_bytes / item_bytes + (row_bytes % item_bytes != 0);
    const km::Partition share = km::partition(items, group.rank, group.size);
    for (uint32_t index = 0; index < share.len; index++) {
        const uint32_t first = (share.start + index) * item_bytes;
        const uint32_t left = row_bytes - first;
        if (!visit(Item{first, left < item_bytes ? left : item_bytes})) {
            return false;
        }
    }
    return true;
}
