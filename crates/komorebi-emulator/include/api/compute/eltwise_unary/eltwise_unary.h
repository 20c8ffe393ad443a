// The older start-up for a kernel that copies tiles and uses the vector unit.
#pragma once

#include "api/compute/common.h"

namespace ckernel {

KM_INLINE void unary_op_init_common(uint32_t cb, uint32_t out) {
    compute_kernel_hw_startup(cb, out), copy_init(cb);
}
KM_INLINE void init_sfpu(uint32_t cb, uint32_t out) { unary_op_init_common(cb, out); }

}  // namespace ckernel
