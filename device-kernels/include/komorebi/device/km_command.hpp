// The fields of a command, and sharing work over its group.
#pragma once

#include <stdint.h>

#include "komorebi/abi/km_abi.h"
#include "komorebi/target.hpp"

namespace km {

KM_INLINE constexpr uint32_t handler(const km_command_t& command) { return command.hdr & 0xFF; }
KM_INLINE constexpr uint32_t flags(const km_command_t& command) { return command.hdr >> 8 & 0xFF; }
KM_INLINE constexpr uint32_t slot(const km_command_t& command) { return command.hdr >> 16 & 0xFF; }

/// The group's first core, which is its leader.
KM_INLINE constexpr uint32_t first(const km_command_t& command) { return command.group & 0xFFFF; }

/// The number of cores in the group.
KM_INLINE constexpr uint32_t count(const km_command_t& command) { return command.group >> 16; }

KM_INLINE constexpr bool in_group(const km_command_t& command, uint32_t me) {
    return me - first(command) < count(command);
}

KM_INLINE constexpr uint32_t make_hdr(uint32_t handler, uint32_t flags, uint32_t slot) {
    return handler | flags << 8 | slot << 16;
}

KM_INLINE constexpr uint32_t make_group(uint32_t first, uint32_t count) {
    return first | count << 16;
}

/// Whether two words from make_group() share a core.
KM_INLINE constexpr bool groups_overlap(uint32_t a, uint32_t b) {
    return (a & 0xFFFF) < (b & 0xFFFF) + (b >> 16) && (b & 0xFFFF) < (a & 0xFFFF) + (a >> 16);
}

/// Whether `a` comes after `b`, for counters that wrap.
KM_INLINE constexpr bool newer(uint32_t a, uint32_t b) { return static_cast<int32_t>(a - b) > 0; }

struct Partition {
    uint32_t start;
    uint32_t len;
};

/// The contiguous share of `n` items that falls to `index` of `count`.
///
/// Shares differ by one item at most, the larger ones first. With more cores than items some are
/// empty, and so is that of an index past the end.
KM_INLINE constexpr Partition partition(uint32_t n, uint32_t index, uint32_t count) {
    if (index >= count) {
        return {n, 0};
    }
    const uint32_t each = n / count;
    const uint32_t extra = n % count;
    return {index * each + (index < extra ? index : extra), each + (index < extra ? 1 : 0)};
}

/// Copies a command out of L1 or into it.
KM_INLINE void copy_command(volatile km_command_t& to, const volatile km_command_t& from) {
    to.sequence = from.sequence, to.hdr = from.hdr, to.group = from.group, to.a0 = from.a0;
    to.land1 = from.land1, to.a1 = from.a1, to.a2 = from.a2, to.a3 = from.a3;
    to.land2 = from.land2, to.a4 = from.a4, to.a5 = from.a5, to.a6 = from.a6;
    to.land3 = from.land3, to.a7 = from.a7, to.a8 = from.a8, to.a9 = from.a9;
}

}  // namespace km
