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

    uint32_t block_pages;    // of an item of kAddend and the later buffers, at most 8
    uint32_t piece_pages;    // of an item of kX, a multiple of 8
    uint32_t step_pages;     // of an item of kWeights and of kWriterWeights
    uint32_t step_tiles;     // the most that are used of those
    uint32_t writer_period;  // the writer reads one in so many steps, or none if this is 0

    bool norms, gates, adds_bias, adds_residual;
    bool wide_residual;  // it is f32
    bool writes_y, writes_wide_y;
};

constexpr uint32_t kX = 0;        // an item is a piece of the row of X
constexpr uint32_t kWeights = 1;  // an item is a step: for each k, a block's tiles of W, and G
constexpr uint32_t kWriterWeights = 2;  // the same, when the writer reads it
constexpr uint32_t kAddend = 3;         // a block of the bias, or of a residual in f32
constexpr uint32_t kNarrowResidual = 4;
constexpr uint32_t kY = 16;
constexpr uint32_t kWideY = 17;

/// The buffer that the residual goes through.
KM_INLINE constexpr uint32_t residual_buffer(const FusedGemvArgs& p) {
    return p.wide_residual ? kAddend : kNarrowResidual;
}
