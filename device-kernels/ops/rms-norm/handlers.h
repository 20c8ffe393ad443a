// Y = gains * X / sqrt(mean(X^2) + epsilon), along each row.
//
// Cores share out the rows of tiles. Each is read twice, a piece at a time, so it can be of any
// length: first for its squares, and then to be scaled.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerRmsNorm = 1;

struct RmsNormArgs {
    km::In x, gains;  // the gains are one row of tiles, whose rows are all the same
    km::Out y;
    float inverse_length, epsilon;
    uint32_t down, across;  // the tiles of X
    uint32_t last_columns;  // the elements of a row in its last tile
    uint32_t height;        // the rows of a tile
};

constexpr uint32_t kPiece = 4;  // the tiles in an item of each buffer

constexpr uint32_t kX = 0;
constexpr uint32_t kGains = 1;
constexpr uint32_t kY = 16;
