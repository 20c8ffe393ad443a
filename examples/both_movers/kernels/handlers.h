// What the kernels and the host agree on.
#pragma once

#include "komorebi/device/km_movement.hpp"

// a0: the source. a1: the copy. a2: their tiles. a3: the pattern.
constexpr uint32_t kHandlerCopy = 1;

constexpr km::BufferPair kTiles = {0, 1};
constexpr uint32_t kTilesPerBlock = 8;
