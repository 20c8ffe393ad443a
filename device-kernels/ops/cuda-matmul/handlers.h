// C = alpha A B + beta C, with A and B in bf16, on a GPU's `mma.m16n8k16`.
//
// C is cut into panels of up to 4 x 4 tiles, which the cores take round-robin. Each warp keeps a
// quarter of a panel's sums in its registers over all of k, while the tiles of A and B come through
// a ring that all four fill and share. The reader and the writer have nothing to do.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerMatmul = 1;

struct MatmulArgs {
    km::In a, b;
    km::Out c;
    km::In addend;  // the old C or the bias, and A again if nothing is added
    float product_factor, addend_factor;
    uint32_t batches;
    uint32_t a_batch, b_batch;  // pages from one matrix to the next
    uint32_t m, n;              // in tiles
    uint32_t depth;             // k, in elements
    uint32_t strip;             // if B is packed, the tiles of one of its pages
    uint32_t output_bytes;      // of an element
    bool adds, adds_bias;
};
