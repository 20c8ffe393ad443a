// Running sums down a register's columns.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(cumsum_tile_init, Plain, Add)

/// Unless `first`, the sums go on from those of the last call.
KM_INLINE void cumsum_tile(uint32_t x, bool first = true) { KM_CALL(running_sums, x, first); }

}  // namespace ckernel
