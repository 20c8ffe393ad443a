// Causal grouped-query attention over a cache of keys and values, with an online softmax.
//
// A query block is one row of tiles: a head for a batch of tokens, or for one token up to 32 heads
// that share their keys. It meets the cache a chunk of key tiles at a time. Each chunk gives a
// state: for each row the largest score m, the sum l of exp(score - m), and the values summed with
// those weights. Two states merge into one, and the result is the last one's values over its l.
//
// Cores share out the query blocks. With two or more cores for each, they also split the keys, and
// merge their states up a tree. Scores and states are in f32.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerAttention = 1;

struct AttentionArgs {
    km::In queries, keys, values;
    km::In masks;  // tile i < 32 hides the columns after i, and tile 32 those after each row's own
    km::Out y;
    float scale;

    uint32_t position;   // of the first token
    uint32_t positions;  // that the cache has room for, a multiple of 32
    uint32_t kv_heads;
    uint32_t group;  // the query heads for each of those
    uint32_t width;  // of a head, in tiles
    uint32_t chunk;  // the most key tiles at a time, at most 7
    uint32_t slots;  // of kArrivals, for up to 2^slots cores on a query block
    bool batch;
};

constexpr uint32_t kQueries = 0;   // an item is a query block
constexpr uint32_t kKeys = 1;      // a chunk, with the tiles for each part of the width together
constexpr uint32_t kValues = 2;    // a chunk, in the cache's order
constexpr uint32_t kMask = 3;      // for the last key tile
constexpr uint32_t kArrivals = 4;  // the states of other cores
constexpr uint32_t kY = 16;        // a query block's result
constexpr uint32_t kSent = 17;     // the state that goes up the tree

// Compute's own.
constexpr uint32_t kScores = 18;      // a chunk's
constexpr uint32_t kLargest = 19;     // those tiles' element-wise maximum
constexpr uint32_t kColumn = 20;      // each row's maximum, in its first column
constexpr uint32_t kWeights = 21;     // exp(score - m), in bf16
constexpr uint32_t kState = 22;       // so far
constexpr uint32_t kChunkState = 23;  // of a chunk after the first
constexpr uint32_t kFactors = 24;     // exp(m - the merged m), for two states

// The pages of a state. m and l fill their rows.
constexpr uint32_t kMaximumPage = 0;
constexpr uint32_t kSumPage = 1;
constexpr uint32_t kValuePages = 2;
