// What the kernels and the host agree on.
#pragma once

#include "komorebi/device/km_movement.hpp"

// a0 and a1: the factors. a2: their product. a3: the tiles of each core.
constexpr uint32_t kHandlerGate = 1;

constexpr km::BufferPair kGates = {0, 1}, kValues = {2, 3}, kProducts = {16, 17};
constexpr uint32_t kBlock = 8;
