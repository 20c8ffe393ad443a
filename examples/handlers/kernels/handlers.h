// The kernels include this, and the host reads it: kHandlerMultiply is "multiply" there.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerAdd = 1;
constexpr uint32_t kHandlerMultiply = 2;

constexpr uint32_t kHandlerClamp = 3;
struct ClampArgs {
    uint32_t value, limit;
};
