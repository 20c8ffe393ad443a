// What a dot product's three kernels agree on. REAL_TYPE is the type of a point.
#pragma once

#include "common/fields.hpp"
#include "handlers.h"
#include "komorebi/device/km_reduce.hpp"

using Real = REAL_TYPE;

/// The squares of a norm can overflow or underflow where the norm does not. An item whose sum does
/// is summed again, with its points scaled by a power of two.
enum Range : uint32_t { kSmall, kMiddling, kLarge };

constexpr bool kWide = sizeof(Real) == 8;
constexpr Real kLeastSum = Real(kWide ? 0x1p-900 : 0x1p-90);
constexpr Real kMostSum = Real(kWide ? 0x1p990 : 0x1p126);
constexpr Real kScale = Real(kWide ? 0x1p600 : 0x1p85);

/// The items of a core's runs.
KM_INLINE km::Partition items_of(const DotArgs& d, const km_command_t& command, uint32_t me) {
    const km::Partition runs = ops::share_of(kChunks, command, me);
    const uint32_t start = km::partition(d.items, runs.start, kChunks).start;
    return {start, km::partition(d.items, runs.start + runs.len, kChunks).start - start};
}

#ifndef COMPILE_FOR_TRISC

/// Each slot has room for the sums of the most runs that a core has.
KM_INLINE km::Arrival arrivals_of(const km_command_t& command) {
    return {kArrivals, km::target::buffer_pages(kArrivals),
            (kChunks + km::count(command) - 1) / km::count(command)};
}

#endif
