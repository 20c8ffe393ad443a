#pragma once

#include "komorebi/device/km_args.hpp"
#include "komorebi/device/km_worker.hpp"

constexpr uint32_t kHandlerActivate = 1;
struct ActivateArgs {
    km::InOut values;
};

constexpr uint32_t kInput = 0;
constexpr uint32_t kOutput = 16;

/// This core's share of a tensor's tiles.
inline km::Partition share(const km::InOut& values, const km_command_t& command, uint32_t me) {
    const km::Group group = km::group_of(command, me);
    return km::partition(values.pages, group.rank, group.size);
}
