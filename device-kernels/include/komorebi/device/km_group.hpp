// Sets of cores that work together inside one command.
#pragma once

#include "komorebi/device/km_command.hpp"

namespace km {

/// `size` cores, `stride` apart from core `base`. This core is member `rank`.
struct Group {
    uint32_t base;
    uint32_t stride;
    uint32_t size;
    uint32_t rank;
};

/// All the cores of a command.
KM_INLINE constexpr Group group_of(const km_command_t& command, uint32_t me) {
    return {first(command), 1, count(command), me - first(command)};
}

/// The cores of a command whose rank differs from this one's only in the digit
/// `rank / stride % radix`. It is cut off where the command's group ends.
KM_INLINE constexpr Group digit_group(const km_command_t& command, uint32_t me, uint32_t stride,
                                      uint32_t radix) {
    const uint32_t rank = me - first(command);
    const uint32_t digit = rank / stride % radix;
    const uint32_t lowest = rank - digit * stride;
    const uint32_t present = (count(command) - lowest + stride - 1) / stride;
    return {first(command) + lowest, stride, present < radix ? present : radix, digit};
}

/// The core that is member `rank` of a group.
KM_INLINE constexpr uint32_t member(const Group& group, uint32_t rank) {
    return group.base + rank * group.stride;
}

}  // namespace km
