#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerAddThree = 1;
constexpr uint32_t kHandlerDouble = 2;

constexpr uint32_t kHandlerLine = 3;
struct LineArgs {
    uint32_t value, times, plus;
};
