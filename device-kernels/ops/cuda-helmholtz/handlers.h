// The operator of `helmholtz/handlers.h`, on a GPU.
//
// The cores take the blocks of U round-robin, through a ring. G is used once, so it goes straight
// from the GPU's memory to registers. The reader and the writer have nothing to do.
#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kHandlerHelmholtz = 1;

struct HelmholtzArgs {
    km::In u, tables, g[6], mass;
    km::Out w;
    uint32_t blocks;
    bool has_mass;
};

/// The blocks that follow the ring in its buffer: the three components of the gradient.
constexpr uint32_t kScratchBlocks = 3;
