// The set-up that a compute kernel makes once, before any other compute call.
#pragma once

#include "komorebi/emulator/compute.h"

namespace ckernel {

/// Which input goes to which source register. A matmul needs `Reverse`.
enum class SrcOrder { Regular, Reverse };

template <SrcOrder order = SrcOrder::Regular>
KM_INLINE void compute_kernel_hw_startup(uint32_t in0, uint32_t in1, uint32_t out) {
    constexpr bool regular = order == SrcOrder::Regular;
    KM_CALL(startup, regular ? in0 : in1, regular ? in1 : in0, out);
}

KM_INLINE void compute_kernel_hw_startup(uint32_t in, uint32_t out) {
    compute_kernel_hw_startup(in, in, out);
}

}  // namespace ckernel
