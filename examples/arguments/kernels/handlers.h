// The kernel includes this, and the Rust compiler reads it.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerCost = 1;
struct CostArgs {
    int32_t price, count;
    bool half_off;
};
