// Which panels of C a core makes, and where the faces of their operands are.
#pragma once

#include "handlers.h"
#include "komorebi/device/km_worker.hpp"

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

KM_INLINE Strides strides(const uint32_t (&pair)[2]) { return {pair[0], pair[1]}; }

/// Some tiles along one axis, and the elements of them that are not padding.
struct Extent {
    uint32_t first, tiles, elements;
};

/// A part of one matrix of C.
struct Panel {
    uint32_t batch;
    Extent rows, columns;
};

/// Some of an axis's `all` tiles, of which the last has `last` elements.
inline Extent extent_of(km::Partition tiles, uint32_t all, uint32_t last) {
    const uint32_t padding = tiles.start + tiles.len == all ? kTile - last : 0;
    return {tiles.start, tiles.len, tiles.len * kTile - padding};
}

/// The first page of C in a panel's row of tiles.
inline uint32_t output_page(const MatmulArgs& p, const Panel& panel, uint32_t row) {
    return (panel.batch * p.m + panel.rows.first + row) * p.n + panel.columns.first;
}

/// Calls `visit(panel)` for each of a core's panels, until that returns false.
template <class Visit>
bool for_panels(const MatmulArgs& p, const km_command_t& command, uint32_t me, Visit visit) {
    const uint32_t in_matrix = p.down * p.across, width = p.strip_panel;
    const km::Partition run =
        km::partition(p.batches * in_matrix, me - km::first(command), km::count(command));
    for (uint32_t index = run.start; index < run.start + run.len; index++) {
        const uint32_t column = index % p.across;
        const km::Partition rows = km::partition(p.m, index % in_matrix / p.across, p.down);
        const km::Partition columns =
            p.strip != 0 ? km::Partition{column * width, smaller(width, p.n - column * width)}
                         : km::partition(p.n, column, p.across);
        if (!visit(Panel{index / in_matrix, extent_of(rows, p.m, p.last_rows),
                         extent_of(columns, p.n, p.last_columns)})) {
            return false;
        }
    }
    return true;
}

/// The same for the steps along k.
template <class Visit>
bool for_steps(const MatmulArgs& p, Visit visit) {
    for (uint32_t first = 0; first < p.k; first += p.step) {
        if (!visit(extent_of({first, smaller(p.step, p.k - first)}, p.k, p.last_depth))) {
            return false;
        }
    }
    return true;
}
