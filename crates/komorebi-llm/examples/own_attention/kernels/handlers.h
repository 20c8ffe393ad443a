// Attention for one token over a window: the first 32 positions, and the last 65 to 96. However
// long the text is, that is at most four tiles of keys, so a plain softmax needs no merging.
//
// Core i serves key head i. The query heads that share it are the rows of one row of tiles.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerWindowed = 1;
struct WindowedArgs {
    km::In queries, keys, values;
    km::In constants;  // tile i < 32 hides the columns after i, and tile 32 is all ones
    km::Out y;
    uint32_t position;
    uint32_t group;  // the query heads for each key head, at most 32
    uint32_t width;  // of a head, in tiles
    uint32_t scale;  // the bits of 1 / sqrt(a head's elements)
};

constexpr uint32_t kWindow = 4;  // tiles

constexpr uint32_t kQueries = 0;
constexpr uint32_t kKeys = 1;  // an item is a tile of positions
constexpr uint32_t kValues = 2;
constexpr uint32_t kMask = 3;
constexpr uint32_t kOnes = 4;
constexpr uint32_t kY = 16;
constexpr uint32_t kScores = 24;  // an item of these two is a whole window
constexpr uint32_t kWeights = 25;
constexpr uint32_t kColumn = 26;

/// The tiles that the window has so far.
KM_INLINE uint32_t window_tiles(const WindowedArgs& args) {
    return args.position / 32 < kWindow ? args.position / 32 + 1 : kWindow;
}
