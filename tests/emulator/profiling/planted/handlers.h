// A pipeline in which the arguments plant one bottleneck or another, and take it away again.
#pragma once

#include "komorebi/device/km_args.hpp"
#include "komorebi/device/km_worker.hpp"

constexpr uint32_t kHandlerWork = 1;
struct WorkArgs {
    km::In source;
    uint32_t tiles;      // of each core
    uint32_t extra;      // more for core 0
    uint32_t block;      // tiles for each barrier
    uint32_t bytes;      // that are read of each tile
    uint32_t quarters;   // so many of every four reads take NoC 1
    uint32_t apart;      // the pages from one core's tiles to the next one's
    uint32_t distinct;   // after so many tiles, a core wants the same again
    uint32_t turns;      // of the reader's plain C++, for each block
    uint32_t functions;  // on the SFPU, for each tile
    uint32_t products;   // on the matrix unit, for each tile
    uint32_t corner[2];  // of the grid, if core 0 is to read for all, or else 0
    bool keeps;          // the buffer holds all distinct tiles, and each is read once
};

constexpr uint32_t kIn = 0;

inline uint32_t tiles_of(const WorkArgs& args, uint32_t me) {
    return args.tiles + (me == 0 ? args.extra : 0);
}
