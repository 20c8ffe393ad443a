// The sizes that a program is made for, and which columns a core takes.
#pragma once

#include "handlers.h"
#include "komorebi/device/km_worker.hpp"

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

/// Some columns: `bytes` bytes of each row, from byte `first`.
struct Item {
    uint32_t first, bytes;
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
