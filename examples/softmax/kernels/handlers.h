// What the three kernels and the host agree on.
#pragma once

#include "komorebi/device/km_port.hpp"

// a0: the input. a1: the result. a2: a tile of ones. a3: how many rows of tiles there are.
constexpr uint32_t kHandlerSoftmax = 1;

constexpr uint32_t kWidth = WIDTH;  // tiles in a row

constexpr uint32_t kInput = 0;
constexpr uint32_t kOnes = 1;    // a reduction's weights
constexpr uint32_t kColumn = 2;  // one value for each row, from compute to itself
constexpr uint32_t kPowers = 3;  // the exponentials, from compute to itself
constexpr uint32_t kOutput = 16;
