// The destination registers, which pass from math to pack and back. The order is acquire, compute,
// commit, wait, pack, release.
#pragma once

#include "komorebi/emulator/compute.h"

namespace ckernel {

/// Math waits for registers, all zero: 8, halved by fp32 accumulation and doubled by full sync.
KM_INLINE void tile_regs_acquire() { KM_CALL(registers_acquire); }

/// Math hands them to pack.
KM_INLINE void tile_regs_commit() { KM_CALL(registers_commit); }

/// Pack waits for them.
KM_INLINE void tile_regs_wait() { KM_CALL(registers_wait); }

/// Pack clears them and gives them back.
KM_INLINE void tile_regs_release() { KM_CALL(registers_release); }

/// The older pair, each of which makes one call for math and one for pack.
KM_INLINE void acquire_dst() { tile_regs_acquire(), tile_regs_wait(); }
KM_INLINE void release_dst() { tile_regs_commit(), tile_regs_release(); }

}  // namespace ckernel
