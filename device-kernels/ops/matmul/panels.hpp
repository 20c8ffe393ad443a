// Which panels of C a core makes. They are assigned in one of three ways:
//   - in contiguous ranges, so that a core can keep its rows of A while B streams;
//   - over a 2D lattice of cores, whose rows share A and whose columns share B by multicast;
//   - one to a group of cores that split k, and whose leader adds up their sums in rank order.
//
// A command with too few cores for its lattice takes ranges, and one with too few for its split
// takes fewer ranks.
#pragma once

#include "handlers.h"
#include "komorebi/device/km_reduce.hpp"

KM_INLINE constexpr uint32_t smaller(uint32_t x, uint32_t y) { return x < y ? x : y; }

/// A part of one matrix of C, and the part of k that this core sums. All in tiles.
struct Panel {
    uint32_t batch;
    km::Partition rows, columns, k;
    km::Group ranks;  // the cores that split k
    bool loads_left;  // its rows of A are not in L1 yet
    bool drops_left;  // the next panel does not use those rows
    bool starts_lattice;

    /// Whether its items of A must start at their buffer's first page, wherever the last item
    /// ended. Kept items may not wrap, and a multicast needs the same address on every core. For
    /// that reason the items of B start there too if it `starts_lattice`.
    bool rewinds_left() const { return starts_lattice || (loads_left && !drops_left); }
};

/// A part of a panel, counted from its corner.
struct Block {
    uint32_t row, column, rows, columns;
};

/// Whether a panel's sums stay in DST from step to step.
inline bool holds_sums(const MatmulArgs& p) {
    return p.k <= p.step * p.split ||
           (p.rows == p.block_rows && p.columns == p.block_columns && !p.transposes_left);
}

/// Cuts the lattice and the split down to the command's cores. False: a smaller split would need
/// sums in L1, which this target's packer cannot add to.
inline bool fit_to_group(MatmulArgs& p, const km_command_t& command) {
    const uint32_t cores = km::count(command);
    if (p.lattice_rows > 0 && cores < (p.lattice_rows - 1) * p.lattice_pitch + p.lattice_columns) {
        p.lattice_rows = 0;
    }
    if (p.split == 1 || p.batches == 0) {
        return true;
    }
    // A leader's arrival slots serve only one panel in a command.
    const uint32_t ranks = cores / (p.batches * p.down * p.across);
    p.split = ranks == 0 ? 1 : smaller(p.split, ranks);
    return p.packer_accumulates || holds_sums(p);
}

inline km::Arrival arrivals_of(const MatmulArgs& p) {
    return {kArrivals, p.arrival_slots * p.panel_pages, p.panel_pages};
}

/// The buffer that holds B for one step of a panel.
inline uint32_t right_buffer(const MatmulArgs& p, uint32_t step_index) {
    return p.writer_period != 0 && (step_index + 1) % p.writer_period == 0 ? kWriterRight : kRight;
}

/// Where in an item the tiles lie that are `inner` along k from its first.
KM_INLINE uint32_t place_of(uint32_t inner, uint32_t bank_rows) {
    return bank_rows == 0 ? inner : inner % kBanks * bank_rows + inner / kBanks;
}

/// The page of C that holds a panel's tile.
inline uint32_t page_of(const MatmulArgs& p, const Panel& panel, uint32_t row, uint32_t column) {
    return (panel.batch * p.m + panel.rows.start + row) * p.n + panel.columns.start + column;
}

/// Calls `visit(panel)` for each of a core's panels, until that returns false. It does so from one
/// place, because a card has no room for several inlined copies.
template <class Visit>
bool for_panels(const MatmulArgs& p, const km_command_t& command, uint32_t me, Visit visit) {
    const uint32_t across = p.across, split = p.split, each = p.down * across;
    const uint32_t rank = me - km::first(command), all = p.batches * each;
    const km::Group ranks{me - rank % split, 1, split, rank % split};
    const bool on_lattice = p.lattice_rows > 0, keeps = p.keeps_left;
    km::Partition run;
    uint32_t in_row = 0;  // a core's panels in one row of them, on a lattice
    if (split > 1) {
        run = {rank / split, rank / split < all};
    } else if (on_lattice) {
        // The lattice's sides divide `down` and `across`.
        const uint32_t y = rank / p.lattice_pitch, x = rank % p.lattice_pitch;
        const bool inside = y < p.lattice_rows && x < p.lattice_columns;
        in_row = across / p.lattice_columns;
        run = {y * across + x, inside ? all / (p.lattice_rows * p.lattice_columns) : 0};
    } else {
        run = km::partition(all, rank, km::count(command));
    }
    for (uint32_t done = 0; done < run.len; done++) {
        const uint32_t index = run.start + (on_lattice ? done / in_row * p.lattice_rows * across +
                                                             done % in_row * p.lattice_columns
                                                       : done);
        const uint32_t column = index % across;
        const bool loads_left = !keeps || done == 0 || column == 0;
        const bool drops_left = !keeps || done + 1 == run.len || column + 1 == across;
        if (!visit(Panel{index / each, km::partition(p.m, index % each / across, p.down),
                         km::partition(p.n, column, across), km::partition(p.k, ranks.rank, split),
                         ranks, loads_left, drops_left, on_lattice && done == 0})) {
            return false;
        }
    }
    return true;
}

/// Calls `visit(block)` for each block of a panel, until that returns false.
template <class Visit>
bool for_blocks(const MatmulArgs& p, const Panel& panel, Visit visit) {
    for (uint32_t row = 0; row < panel.rows.len; row += p.block_rows) {
        for (uint32_t column = 0; column < panel.columns.len; column += p.block_columns) {
            if (!visit(Block{row, column, smaller(p.block_rows, panel.rows.len - row),
                             smaller(p.block_columns, panel.columns.len - column)})) {
                return false;
            }
        }
    }
    return true;
}
