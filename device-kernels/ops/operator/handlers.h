// C = A B + beta C, for a small constant A and very wide B and C.
//
// Columns are independent, so the work is cut into items of a few hundred columns, and each core
// takes a run of them. The movers bring an item's part of every row into L1 and take it out again.
// They are the same for all three compute kernels: `unrolled.h`, `looped.h` and `tensix.h`.
//
// The table holds A in rows without its zeros. First come beta and the terms' values, as elements;
// then, as words, where each row's terms end, and each term's column.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerApply = 1;

/// A matrix may be a part of its tensor. Its corner is then a row, and a byte of that row.
struct ApplyArgs {
    km::In b, table;
    km::Out c;
    km::In old;  // C again if that is read or only a part of it is written, and otherwise B
    uint32_t b_corner[2], c_corner[2];
    uint32_t row_bytes;
};

constexpr uint32_t kInput = 0;    // an item of B
constexpr uint32_t kTable = 1;    // one page
constexpr uint32_t kOld = 2;      // an item of C, unless beta is 0
constexpr uint32_t kOutput = 16;  // an item of C

/// The columns of a strip take this many bytes of a row, and those of a panel this many.
constexpr uint32_t kStripBytes = 64;
constexpr uint32_t kPanelBytes = 4096;
