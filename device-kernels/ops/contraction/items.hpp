// Which items a core takes, and where they are.
#pragma once

#include "handlers.h"
#include "komorebi/device/km_worker.hpp"

inline km::Partition share_of(const ContractArgs& c, const km_command_t& command, uint32_t me) {
    return km::partition(c.items, me - km::first(command), km::count(command));
}

/// Where an item is in U, and in each V.
struct Place {
    uint32_t page, offset;
};

inline Place place_of(const ContractArgs& c, uint32_t item) {
    const uint32_t in_page = c.u.page_size / c.item_bytes;
    return {item / in_page, item % in_page * c.item_bytes};
}
