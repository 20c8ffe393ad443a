// C = alpha A B + beta C, with A and B in bf16, on a GPU's `mma.m16n8k16`.
//
// C is cut into panels of up to 4 x 4 tiles, which the cores take round-robin. Each warp keeps a
// quarter of a panel's sums in its registers over all of k, while the tiles of A and B come through
// a ring that all four fill and share. The reader and the writer have nothing to do.
//
// A command's arguments are those of `matmul/handlers.h`.
#pragma once

#include "komorebi/device/km_worker.hpp"

constexpr uint32_t kHandlerMatmul = 1;

/// The program's arguments, in the order of `gpu::matmul_program` on the host.
enum Argument : uint32_t {
    kBatches,
    kRowTiles,
    kDepth,  // k, in elements
    kColumnTiles,
    kStrip,  // if B is packed, the tiles of one of its pages
    kAdds,
    kAddsBias,
    kOutputBytes,  // of an element
};
