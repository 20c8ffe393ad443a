// Binary operations of the vector unit with any three registers.
//
// 0.59's own take two registers, and always use the lower one as left operand and result.
#pragma once

#include "api/compute/common.h"

#include <compute_kernel_api/eltwise_binary_sfpu.h>

#ifdef TRISC_MATH
namespace forward {

/// Sets each element of register `out` to `operation` of those of `left` and `right`.
template <class Operation>
inline void each_pair(uint32_t left, uint32_t right, uint32_t out, Operation operation) {
    constexpr uint32_t kRowsOfTile = 32, kRowsOfFace = 8;
    const auto face = [=](uint32_t) {
        for (uint32_t row = 0; row < kRowsOfFace; row++) {
            const sfpi::vFloat a = sfpi::dst_reg[left * kRowsOfTile];
            const sfpi::vFloat b = sfpi::dst_reg[right * kRowsOfTile];
            sfpi::dst_reg[out * kRowsOfTile] = operation(a, b);
            sfpi::dst_reg++;
        }
    };
    llk_math_eltwise_binary_sfpu_params<false>(face, 0, 0);
}

/// Adds what makes a store to a 16-bit register, which truncates, round to nearest even.
sfpi_inline sfpi::vFloat rounded_for_register(sfpi::vFloat value) {
    if constexpr (DST_ACCUM_MODE) {
        return value;
    } else {
        const sfpi::vUInt bits = sfpi::reinterpret<sfpi::vUInt>(value);
        const sfpi::vUInt odd = (bits >> 16) & 1;
        return sfpi::reinterpret<sfpi::vFloat>(bits + odd + 0x7FFF);
    }
}

struct Add {
    sfpi_inline sfpi::vFloat operator()(sfpi::vFloat a, sfpi::vFloat b) const { return a + b; }
};

struct Subtract {
    sfpi_inline sfpi::vFloat operator()(sfpi::vFloat a, sfpi::vFloat b) const { return a - b; }
};

/// With 16-bit registers, zero times anything is zero.
struct Multiply {
    sfpi_inline sfpi::vFloat operator()(sfpi::vFloat a, sfpi::vFloat b) const {
        sfpi::vFloat product = rounded_for_register(a * b);
        if constexpr (!DST_ACCUM_MODE) {
            v_if(a == 0.0f || b == 0.0f) { product = 0.0f; }
            v_endif;
        }
        return product;
    }
};

}  // namespace forward
#endif
