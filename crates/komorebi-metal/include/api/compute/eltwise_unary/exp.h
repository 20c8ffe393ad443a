// The exponential.
//
// 0.59's own is several percent off, where 0.81's is within a unit of bf16. The overload here is
// preferred to its template, which `exp_tile<true>` still reaches.
#pragma once

#include "api/compute/common.h"

#include <compute_kernel_api/eltwise_unary/exp.h>

#ifdef TRISC_MATH
namespace km::forward {

/// The series for x / 256, squared eight times.
inline void exponential() {
    using namespace sfpi;
    for (int vector = 0; vector < 8; vector++) {
        vFloat x = dst_reg[0];
        x = x * (1.0f / 256);
        // clang-format off
        v_if (x < -0.375f) { x = -0.375f; } v_endif;
        v_if (x >= 0.375f) { x = 0.375f; } v_endif;
        // clang-format on
        vFloat y = x * (1.0f / 120) + 1.0f / 24;
        y = y * x + 1.0f / 6;
        y = y * x + 0.5f;
        y = y * x + 1.0f;
        y = y * x + 1.0f;
        for (int times = 0; times < 8; times++) {
            y = y * y;
        }
        if constexpr (!DST_ACCUM_MODE) {
            y = reinterpret<vFloat>(float_to_fp16b(y, 0));
        }
        dst_reg[0] = y;
        dst_reg++;
    }
}

}  // namespace km::forward
#endif

namespace ckernel {

ALWI void exp_tile([[maybe_unused]] uint32_t x) {
    MATH((llk_math_eltwise_unary_sfpu_params<false>(km::forward::exponential, x)));
}

}  // namespace ckernel
