// From a circular buffer to the registers.
#pragma once

#include "api/compute/common.h"

namespace ckernel {

KM_INLINE void copy_init(uint32_t cb) { KM_CALL(configure, km::emulator::kCopy, cb, cb, false); }

/// Replaces a register by a tile, counted from the buffer's front. An f32 tile is narrowed on the
/// way, unless its buffer unpacks to the registers.
KM_INLINE void copy_tile(uint32_t cb, uint32_t tile, uint32_t to) {
    KM_CALL(copy_tile, cb, tile, to);
}

}  // namespace ckernel
