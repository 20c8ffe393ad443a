// Y = residual + silu(norm(X) G' + gate bias) * (norm(X) W' + bias), for one row of tiles. Every
// part but X W' is optional.
//
// Cores share out the columns of Y, and make them a block at a time, with the sums in DST. A norm
// scales whole rows, so it is applied to the sums. Nothing is summed across cores, and so the bits
// do not depend on their number.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerFusedGemv = 1;

/// Lengths are in tiles. A tensor that is not used is X or Y again.
struct FusedGemvArgs {
    km::In x, weights, bias, gate, gate_bias, residual;
    km::Out y, wide_y;  // the same result, in bf16 and in f32
    float inverse_k, epsilon;

    uint32_t k, n;
    uint32_t last_k;  // the elements of a row of X in its last tile
    uint32_t height;  // the rows of a tile of X and of Y
    uint32_t strip;   // the tiles in a page of the weights

    uint32_t piece_pages;    // of an item of kX
    uint32_t step_pages;     // of an item of kWeights and of kWriterWeights
    uint32_t block_pages;    // of an item of the other buffers, at most 8
    uint32_t step_tiles;     // the most that a step has
    uint32_t writer_period;  // the writer reads one in so many steps

    bool norms, gates, adds_bias, adds_residual;
    bool wide_residual;  // it is f32
    bool writes_y, writes_wide_y;
};

constexpr uint32_t kX = 0;              // an item is a piece of the row of X
constexpr uint32_t kWeights = 1;        // a step: a block's tiles of W or of G, for some k
constexpr uint32_t kWriterWeights = 2;  // the same, when the writer reads it
constexpr uint32_t kBias = 3;           // a block of the bias, and then one of the gate's
constexpr uint32_t kResidual = 4;
constexpr uint32_t kWideResidual = 5;
constexpr uint32_t kY = 16;
constexpr uint32_t kWideY = 17;
constexpr uint32_t kSums = 24;  // a block of X W' in f32, and then one of X G'
