// C = alpha A B + beta C, for tiled tensors. Gemv is the same with short tiles, a packed B and a
// bias in the place of C.
//
// C is divided into panels, and a panel into blocks that fit the DST registers. A core walks k in
// steps. An item is the tiles of A or B for one step, and is pushed and popped as a whole. If a
// panel is one block, its sums stay in DST; otherwise the packer adds them up in L1, in f32.
//
// Panels are assigned to cores in one of three ways:
//   - in contiguous ranges, so that a core can keep its rows of A while B streams;
//   - over a 2D lattice of cores, whose rows share A and whose columns share B by multicast;
//   - one to a group of cores that split k, and whose leader adds up their sums in rank order.
//
// At the edge of a matrix an item has fewer tiles, but takes the same number of pages.
#pragma once

#include "komorebi/device/km_reduce.hpp"

constexpr uint32_t kHandlerMatmul = 1;

constexpr uint32_t kLeft = 0;         // an item is `rows` x `step` tiles of A
constexpr uint32_t kRight = 1;        // `step` x `columns` tiles of B
constexpr uint32_t kWriterRight = 2;  // the same, when the writer reads it
constexpr uint32_t kAddend = 3;       // a block of the old C, or of the bias
constexpr uint32_t kArrivals = 4;     // the sums of the other ranks
constexpr uint32_t kOutput = 16;      // a block of C
constexpr uint32_t kSums = 24;        // a panel of f32
constexpr uint32_t kTransposed = 25;  // an item of A, each tile transposed

KM_INLINE constexpr uint32_t smaller(uint32_t x, uint32_t y) { return x < y ? x : y; }

/// A part of one matrix of C, and the part of k that this core sums. All in tiles.
struct Panel {
    uint32_t batch;
    km::Partition rows, columns, k;
    km::Group ranks;  // the cores that split k
    bool loads_left;  // its rows of A are not in L1 yet
    bool drops_left;  // the next panel does not use those rows
};

/// A part of a panel, counted from its corner.
struct Block {
    uint32_t row, column, rows, columns;
};

/// The size of an operand's tiles and of their elements.
struct Tiles {
    uint32_t bytes, bits;
};

/// A command's arguments.
struct Operands {
    uint32_t a, b, c, addend;
    uint32_t a_batch, b_batch;  // pages from one matrix to the next
    uint32_t alpha, beta;       // f32, as bits

    explicit Operands(const km_command_t& command)
        : a(command.a0),
          b(command.a1),
          c(command.a2),
          addend(command.a3),
          a_batch(command.a4),
          b_batch(command.a5),
          alpha(command.a6),
          beta(command.a7) {}
};

/// The program's arguments, in the order of `Problem::program_args` on the host. Lengths are in
/// tiles.
struct ProgramArgs {
    uint32_t batches, m, k, n;
    uint32_t last_k, last_n;  // the elements of an edge tile that must not be cleared
    uint32_t height;          // the rows of a tile of A and of C
    uint32_t transposes_left, transposes_right;
    uint32_t strip;  // if B is packed, the tiles of one of its pages
    uint32_t adds, adds_bias;
    Tiles left, right, addend, output;

    uint32_t cores;
    uint32_t down, across;   // panels in a matrix
    uint32_t rows, columns;  // of the largest panel
    uint32_t block_rows, block_columns, step;
    uint32_t split;
    uint32_t lattice_rows, lattice_columns, lattice_pitch;
    uint32_t keeps_left;
    uint32_t writer_reads_left;
    uint32_t writer_period;  // the writer reads the last of every so many items of B
    uint32_t by_tile;        // a packed B is read a tile at a time
    uint32_t holds;          // sums stay in DST from step to step
    uint32_t direct;         // sums are packed from DST straight to C

    template <class Kernel>
    explicit ProgramArgs(const Kernel& kernel) {
        uint32_t next = 0;
        const auto read = [&](auto&... words) { ((words = kernel.arg(next++)), ...); };
        read(batches, m, k, n, last_k, last_n, height, transposes_left, transposes_right, strip);
        read(adds, adds_bias, left.bytes, left.bits, right.bytes, right.bits);
        read(addend.bytes, addend.bits, output.bytes, output.bits);
        read(cores, down, across, rows, columns, block_rows, block_columns, step, split);
        read(lattice_rows, lattice_columns, lattice_pitch);
        read(keeps_left, writer_reads_left, writer_period, by_tile, holds, direct);
    }

    uint32_t panel_pages() const { return rows * columns; }
    uint32_t block_pages() const { return block_rows * block_columns; }
    km::Arrival arrivals() const { return {kArrivals, (split - 1) * panel_pages(), panel_pages()}; }

    /// The buffer that holds B for one step of a panel.
    uint32_t right_buffer(uint32_t step_index) const {
        return writer_period != 0 && (step_index + 1) % writer_period == 0 ? kWriterRight : kRight;
    }

    /// Whether the command runs on every core that this one exchanges data with.
    bool has_all_cores(const km_command_t& command) const {
        return km::count(command) == cores || (split == 1 && lattice_rows == 0);
    }

    /// Calls `visit(panel)` for each of a core's panels, until that returns false.
    template <class Visit>
    bool for_panels(const km_command_t& command, uint32_t me, Visit visit) const {
        const uint32_t rank = me - km::first(command), each = down * across;
        const km::Group ranks{me - rank % split, 1, split, rank % split};
        const auto at = [&](uint32_t index, bool loads_left, bool drops_left) {
            return visit(Panel{index / each, km::partition(m, index % each / across, down),
                               km::partition(n, index % across, across),
                               km::partition(k, ranks.rank, split), ranks, loads_left, drops_left});
        };
        if (!has_all_cores(command)) {
            return false;
        } else if (split > 1) {
            return rank / split >= batches * each || at(rank / split, true, true);
        } else if (lattice_rows > 0) {
            const uint32_t y = rank / lattice_pitch, x = rank % lattice_pitch;
            const uint32_t all_rows = y < lattice_rows && x < lattice_columns ? batches * down : 0;
            for (uint32_t row = y; row < all_rows; row += lattice_rows) {
                for (uint32_t column = x; column < across; column += lattice_columns) {
                    if (!at(row * across + column, true, true)) {
                        return false;
                    }
                }
            }
            return true;
        }
        const km::Partition run = km::partition(batches * each, rank, km::count(command));
        for (uint32_t index = run.start; index < run.start + run.len; index++) {
            const bool first = index == run.start || index % across == 0;
            const bool last = index + 1 == run.start + run.len || (index + 1) % across == 0;
            if (!at(index, first || !keeps_left, last || !keeps_left)) {
                return false;
            }
        }
        return true;
    }

    /// Calls `visit(block)` for each block of a panel, until that returns false.
    template <class Visit>
    bool for_blocks(const Panel& panel, Visit visit) const {
        for (uint32_t row = 0; row < panel.rows.len; row += block_rows) {
            for (uint32_t column = 0; column < panel.columns.len; column += block_columns) {
                if (!visit(Block{row, column, smaller(block_rows, panel.rows.len - row),
                                 smaller(block_columns, panel.columns.len - column)})) {
                    return false;
                }
            }
        }
        return true;
    }

    /// The page of C that holds a panel's tile.
    uint32_t page(const Panel& panel, uint32_t row, uint32_t column) const {
        return (panel.batch * m + panel.rows.start + row) * n + panel.columns.start + column;
    }
};
