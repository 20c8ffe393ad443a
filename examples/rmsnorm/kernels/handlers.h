// What the three kernels and the host agree on.
#pragma once

#include "komorebi/device/km_port.hpp"

// a0: the input. a1: the result. a2: a tile of ones. a3: how many rows of tiles there are.
// a4: a row of gains. a5: 1 over the length of a row, and a6: epsilon, both as f32.
constexpr uint32_t kHandlerRmsnorm = 1;

constexpr uint32_t kWidth = WIDTH;  // tiles in a row

constexpr uint32_t kInput = 0;
constexpr uint32_t kOnes = 1;    // a reduction's weights
constexpr uint32_t kColumn = 2;  // one value for each row, from compute to itself
constexpr uint32_t kSteps = 3;   // the squares and then the scaled rows, from compute to itself
constexpr uint32_t kGains = 4;
constexpr uint32_t kOutput = 16;
