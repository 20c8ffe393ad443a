// The index of the largest element of one row of f32, as the command's result. Of equal elements
// the first wins, and a NaN counts as the largest.
//
// Each core's reader finds the best of its share, and the leader's writer the best of those.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerArgMax = 1;

struct ArgMaxArgs {
    km::In x;  // in tiles of one row, so a page is 32 elements in order
    uint32_t length;
    uint32_t slots;  // of kArrivals
};

constexpr uint32_t kAtOnce = 64;  // pages

constexpr uint32_t kX = 0;         // the reader uses it only as memory
constexpr uint32_t kArrivals = 1;  // the other cores' best
constexpr uint32_t kBest = 16;     // two words: the element's place in the order, and its index
