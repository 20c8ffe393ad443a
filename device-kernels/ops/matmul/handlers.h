// C = alpha A B + beta C, for tiled tensors. Gemv is the same with short tiles, a packed B and a
// bias in the place of C.
//
// C is divided into panels, and a panel into blocks that fit the DST registers. A core walks k in
// steps. An item is the tiles of A or B for one step, and is pushed and popped as a whole. If a
// panel is one block, its sums stay in DST; otherwise the packer adds them up in L1, in f32.
//
// The program fixes only the formats and the pages of each buffer's items. A command brings the
// shape and how it is cut up, and may leave part of each item unused.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerMatmul = 1;

/// Lengths are in tiles.
struct MatmulArgs {
    km::In a, b;
    km::Out c;
    km::In addend;  // the old C or the bias, and A again if nothing is added
    float product_factor, addend_factor;

    uint32_t batches, m, k, n;
    uint32_t a_batch, b_batch;  // pages from one matrix to the next
    uint32_t last_k, last_n;    // the elements of an edge tile that must not be cleared
    uint32_t height;            // the rows of a tile of A and of C
    uint32_t strip;             // if B is packed, the tiles of one of its pages
    uint32_t left_bits, right_bits, addend_bits;  // of an element

    uint32_t down, across;   // panels in a matrix
    uint32_t rows, columns;  // of the largest panel
    uint32_t block_rows, block_columns, step;
    uint32_t bank_rows;  // if not 0, a step's tiles lie in L1 by bank, with so many places for each
    uint32_t split;
    uint32_t lattice_rows, lattice_columns, lattice_pitch;
    uint32_t writer_period;  // the writer reads the last of every so many items of B

    uint32_t left_pages, right_pages, block_pages, panel_pages;  // of an item of the buffers
    uint32_t left_items, arrival_slots;

    bool transposes_left, transposes_right;
    bool adds, adds_bias;
    bool keeps_left, writer_reads_left;
    bool by_tile;             // a packed B is read a tile at a time
    bool direct;              // sums are packed from DST straight to C
    bool packer_accumulates;  // sums need not stay in DST
};

constexpr uint32_t kLeft = 0;         // an item is `rows` x `step` tiles of A
constexpr uint32_t kRight = 1;        // `step` x `columns` tiles of B
constexpr uint32_t kWriterRight = 2;  // the same, when the writer reads it
constexpr uint32_t kAddend = 3;       // a block of the old C, or of the bias
constexpr uint32_t kArrivals = 4;     // the sums of the other ranks
constexpr uint32_t kOutput = 16;      // a block of C
constexpr uint32_t kSentSums = 17;    // a panel of f32, which the writer sends to the leader
constexpr uint32_t kSums = 24;        // a panel of f32, which compute finishes
constexpr uint32_t kTransposed = 25;  // an item of A, each tile transposed

constexpr uint32_t kRightItems = 2;  // in kRight

/// Pages that are so far apart are neighbours in DRAM. One read can bring them all, if they are
/// neighbours in L1 too.
constexpr uint32_t kBanks = 8;
