#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerScale = 1;
struct ScaleArgs {
    km::In source;
    km::Out result;
    uint32_t tiles;
    float factor;
};

constexpr uint32_t kInput = 0;  // a circular buffer
