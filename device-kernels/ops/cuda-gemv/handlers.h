// Y = X W^T + bias in bf16 for a few tokens, on a GPU's `mma.m16n8k16`.
//
// W is the instruction's A, 16 outputs at a time, and X its B, 8 tokens at a time. W is the packed
// tensor itself, which `ldmatrix` transposes. Each warp has a ring of its own, so the warps need no
// barrier until their sums are complete.
//
// A panel is one or two tiles of Y. Its k is split over the four warps of `split` cores. A core
// adds up its warps' sums in their order, and then the leader adds the cores' in rank order.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerMatmul = 1;

struct MatmulArgs {
    km::In x, w;
    km::Out y;
    km::In bias;      // X again if there is none
    uint32_t k, n;    // in elements
    uint32_t strip;   // the tiles of a page of W
    uint32_t height;  // the rows of a tile of X and of Y
    uint32_t output_bytes;
    uint32_t panels, across;  // in all, and in a row of tiles of Y
    uint32_t split, arrival_slots;
    bool adds_bias;
};

constexpr uint32_t kArrivals = 4;  // a page is the sums of another rank
constexpr uint32_t kSums = 24;     // a page is this rank's sums
