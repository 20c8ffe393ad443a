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

#include <string.h>

#include "komorebi/device/km_worker.hpp"

constexpr uint32_t kHandlerMatmul = 1;

constexpr uint32_t kLeft = 0;         // a page is a step's block of A
constexpr uint32_t kRight = 1;        // of B; or of a packed B, one tile along k
constexpr uint32_t kAddend = 3;       // a page is a panel's row of tiles of the old C, or the bias
constexpr uint32_t kOutput = 16;      // the same of C
constexpr uint32_t kSums = 24;        // one page, which only compute uses: a panel
constexpr uint32_t kTransposed = 25;  // likewise: the block of a transposed B, rearranged

constexpr uint32_t kTile = 32, kFace = 16;

KM_INLINE constexpr uint32_t smaller(uint32_t x, uint32_t y) { return x < y ? x : y; }

/// How many parts of `size` cover `length`.
KM_INLINE constexpr uint32_t parts(uint32_t length, uint32_t size) {
    return (length + size - 1) / size;
}

/// The distances between neighbours along an operand's two axes. The outer one is m or n.
struct Strides {
    uint32_t outer, k;
};

/// Where the faces of a block are in its page, in elements.
struct Faces {
    Strides tiles, within_tile;

    KM_INLINE uint32_t start(uint32_t outer, uint32_t k) const {
        return outer / 2 * tiles.outer + outer % 2 * within_tile.outer + k / 2 * tiles.k +
               k % 2 * within_tile.k;
    }
};

/// How A or B is stored.
struct Operand {
    uint32_t tile_bytes;
    Strides pages;  // between its tiles in DRAM
    Faces block;
};

/// Some tiles along one axis, and the elements of them that are not padding.
struct Extent {
    uint32_t first, tiles, elements;
};

/// A part of one matrix of C.
struct Panel {
    uint32_t batch;
    Extent rows, columns;
};

/// The program's arguments, in the order of `vectors::program_args` on the host.
struct Problem {
    uint32_t batches;
    uint32_t m, n;                     // in tiles
    uint32_t last_rows, last_columns;  // the elements of the last tile along each
    uint32_t k, last_depth;
    uint32_t element_bytes, output_height;
    uint32_t adds, adds_bias;
    uint32_t strip;         // if B is packed, the tiles of one of its pages
    uint32_t down, across;  // panels in a matrix
    uint32_t step;          // tiles along k
    Operand left, right;

    template <class Kernel>
    explicit Problem(const Kernel& kernel) {
        uint32_t next = 0;
        const auto read = [&](auto&... words) { ((words = kernel.arg(next++)), ...); };
        const auto read_operand = [&](Operand& it) {
            read(it.tile_bytes, it.pages.outer, it.pages.k, it.block.tiles.outer, it.block.tiles.k);
            read(it.block.within_tile.outer, it.block.within_tile.k);
        };
        read(batches, m, n, last_rows, last_columns, k, last_depth, element_bytes, output_height);
        read(adds, adds_bias, strip, down, across, step);
        read_operand(left);
        read_operand(right);
    }

    uint32_t output_tile_bytes() const { return output_height * kTile * element_bytes; }

    /// The pages of kRight that a step takes.
    uint32_t right_pages() const { return strip != 0 ? step : 1; }

    /// The first page of C in a panel's row of tiles.
    uint32_t output_page(const Panel& panel, uint32_t row) const {
        return (panel.batch * m + panel.rows.first + row) * n + panel.columns.first;
    }

    /// Calls `visit(panel)` for each of a core's panels, until that returns false.
    template <class Visit>
    bool for_panels(const km_command_t& command, uint32_t me, Visit visit) const {
        const uint32_t in_matrix = down * across;
        const km::Partition run =
            km::partition(batches * in_matrix, me - km::first(command), km::count(command));
        for (uint32_t index = run.start; index < run.start + run.len; index++) {
            const uint32_t column = index % across;
            const km::Partition rows = km::partition(m, index % in_matrix / across, down);
            // A panel of a packed B is one of its strips.
            const km::Partition columns =
                strip != 0 ? km::Partition{column * strip, smaller(strip, n - column * strip)}
                           : km::partition(n, column, across);
            if (!visit(Panel{index / in_matrix, extent_of(rows, m, last_rows),
                             extent_of(columns, n, last_columns)})) {
                return false;
            }
        }
        return true;
    }

    /// The same for the steps along k.
    template <class Visit>
    bool for_steps(Visit visit) const {
        for (uint32_t first = 0; first < k; first += step) {
            if (!visit(extent_of({first, smaller(step, k - first)}, k, last_depth))) {
                return false;
            }
        }
        return true;
    }

private:
    /// Some of an axis's `all` tiles, of which the last has `last` elements.
    static Extent extent_of(km::Partition tiles, uint32_t all, uint32_t last) {
        const uint32_t padding = tiles.start + tiles.len == all ? kTile - last : 0;
        return {tiles.start, tiles.len, tiles.len * kTile - padding};
    }
};

/// A command's arguments.
struct Arguments {
    uint32_t a, b, c, addend;
    uint32_t a_batch, b_batch;  // pages from one matrix to the next
    double alpha, beta;

    explicit Arguments(const km_command_t& command)
        : a(command.a0),
          b(command.a1),
          c(command.a2),
          addend(command.a3),
          a_batch(command.a4),
          b_batch(command.a5),
          alpha(to_double(command.a6, command.a7)),
          beta(to_double(command.a8, command.a9)) {}

private:
    static double to_double(uint32_t low, uint32_t high) {
        const uint64_t bits = uint64_t{high} << 32 | low;
        double value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
};
