// Which panels a core takes, and with which others.
#pragma once

#include "handlers.h"
#include "komorebi/device/km_reduce.hpp"

struct Share {
    km::Group ranks;  // the cores that split k
    uint32_t first_panel, panel_step;
    km::Arrival arrivals;
    bool exchanges;  // sums go to or from this core, which then has just one panel
};

/// A command with too few cores for its split takes fewer ranks.
KM_INLINE Share share_of(const MatmulArgs& p, const km_command_t& command, uint32_t me) {
    const uint32_t cores = km::count(command), place = me - km::first(command);
    const uint32_t split = max(min(p.split, cores / max(p.panels, 1u)), 1u), rank = place % split;
    return {{me - rank, 1, split, rank},
            place / split,
            cores / split,
            {kArrivals, p.arrival_slots, 1},
            split > 1 && place / split < p.panels};
}
