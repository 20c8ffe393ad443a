// C = alpha A B + beta C in true f32 or f64, on km::Vector. Gemv is the same with a packed B, and a
// bias in the place of the old C.
//
// This is the loop nest of a cache-blocked GEMM. C is cut into panels, and each core takes a run of
// them. A core keeps a panel's sums in L1 and goes down k in steps. For each step the reader packs
// a block of A and a block of B into one page each, and compute multiplies them with the
// register-blocked micro-kernel of `micro_kernel.h`.
//
// The blocks keep the tiles' own order, since a 16 x 16 face of B is already what the micro-kernel
// wants: for each k, 16 neighbouring columns. Only a transposed B has to be rearranged.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerMatmul = 1;

/// A pair of distances is along an operand's outer axis, which is m or n, and then along k.
struct MatmulArgs {
    km::In a, b;
    km::Out c;
    km::In addend;  // the old C or the bias, and A again if nothing is added
    double product_factor, addend_factor;

    uint32_t batches;
    uint32_t a_batch, b_batch;                     // pages from one matrix to the next
    uint32_t m, k, n;                              // in tiles
    uint32_t last_rows, last_depth, last_columns;  // the elements of the last tile along each
    uint32_t element_bytes, output_height;
    uint32_t face_rows;     // the rows of a face of C that count: 1, 2, 4, 8 or 16
    uint32_t strip;         // if B is packed, the tiles of one of its pages
    uint32_t strip_panel;   // and those of a panel, which divide them
    uint32_t down, across;  // panels in a matrix
    uint32_t step;          // tiles along k
    uint32_t right_pages;   // the pages of kRight that a step takes

    uint32_t left_stored[2], right_stored[2];  // pages between tiles in DRAM
    uint32_t left_tiles[2], right_tiles[2];    // elements between tiles in a block
    uint32_t left_faces[2], right_faces[2];    // elements between faces in a tile
    bool adds, adds_bias;
};

constexpr uint32_t kLeft = 0;         // a page is a step's block of A
constexpr uint32_t kRight = 1;        // of B; or of a packed B, one tile along k
constexpr uint32_t kAddend = 3;       // a page is a panel's row of tiles of the old C, or the bias
constexpr uint32_t kOutput = 16;      // the same of C
constexpr uint32_t kSums = 24;        // one page, which only compute uses: a panel
constexpr uint32_t kTransposed = 25;  // likewise: the block of a transposed B, rearranged
