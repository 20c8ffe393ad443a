// The older names for transposing.
#pragma once

#include "api/compute/transpose.h"

namespace ckernel {

KM_INLINE void transpose_wh_init(uint32_t cb, uint32_t out) {
    compute_kernel_hw_startup(cb, out), transpose_init(cb);
}
KM_INLINE void transpose_wh_init_short(uint32_t cb) { transpose_init(cb); }
KM_INLINE void transpose_wh_tile(uint32_t cb, uint32_t tile, uint32_t to) {
    transpose_tile(cb, tile, to);
}

}  // namespace ckernel
