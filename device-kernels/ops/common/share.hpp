// Cutting work into the shares of cores, and into pieces.
#pragma once

#include "komorebi/device/km_args.hpp"

namespace ops {

KM_INLINE constexpr uint32_t smaller(uint32_t x, uint32_t y) { return x < y ? x : y; }

/// This core's share of `count` things.
KM_INLINE km::Partition share_of(uint32_t count, const km_command_t& command, uint32_t me) {
    return km::partition(count, me - km::first(command), km::count(command));
}

}  // namespace ops
