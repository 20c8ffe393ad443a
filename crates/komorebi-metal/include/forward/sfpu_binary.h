// Binary operations of the vector unit with any three registers.
//
// 0.59's own take two registers, and always use the lower one as left operand and result. These are
// plain instructions because 0.59's compiler encodes `dst_reg[i]` for Wormhole unless `i` is a
// constant, which on Blackhole reads and writes the wrong format.
#pragma once

#include "api/compute/common.h"

#include <compute_kernel_api/eltwise_binary_sfpu.h>

#ifdef TRISC_MATH
namespace km::forward {

// The vector unit's own registers. Operands arrive in the first two.
constexpr uint32_t kLeft = 0, kRight = 1, kResult = 2, kSpare = 3;
constexpr uint32_t kZero = p_sfpu::LCONST_0, kOne = p_sfpu::LCONST_1;

/// Sets each element of register `out` to `operation` of those of `left` and `right`.
template <void operation()>
inline void each_pair(uint32_t left, uint32_t right, uint32_t out) {
    constexpr uint32_t kRowsOfTile = 64, kStepsOfFace = 8, kOwnFormat = 0;
    const auto face = [=](uint32_t) {
        for (uint32_t step = 0; step < kStepsOfFace; step++) {
            TT_SFPLOAD(kLeft, kOwnFormat, ADDR_MOD_7, left * kRowsOfTile);
            TT_SFPLOAD(kRight, kOwnFormat, ADDR_MOD_7, right * kRowsOfTile);
            operation();
            TT_SFPSTORE(kResult, kOwnFormat, ADDR_MOD_7, out * kRowsOfTile);
            sfpi::dst_reg++;
        }
    };
    llk_math_eltwise_binary_sfpu_params<false>(face, 0, 0);
}

ALWI void add() {
    TTI_SFPADD(kOne, kLeft, kRight, kResult, 0);
    TTI_SFPNOP;
}

ALWI void subtract() {
    constexpr uint32_t kNegateLast = 2;
    TTI_SFPADD(kOne, kLeft, kRight, kResult, kNegateLast);
    TTI_SFPNOP;
}

/// Adds what makes the store to a 16-bit register, which truncates, round to nearest even.
ALWI void round_result() {
    constexpr uint32_t kByImmediate = 1, kKeepFlags = 4, kUnsigned = 2;
    TTI_SFPMOV(0, kResult, kSpare, 0);
    TTI_SFPSHFT(15, 0, kSpare, kByImmediate);
    TTI_SFPSHFT(-31 & 0xFFF, 0, kSpare, kByImmediate);
    TTI_SFPIADD(0, kSpare, kResult, kKeepFlags);
    TTI_SFPLOADI(kSpare, kUnsigned, 0x7FFF);
    TTI_SFPIADD(0, kSpare, kResult, kKeepFlags);
}

template <uint32_t operand>
ALWI void zero_result_where_zero() {
    constexpr uint32_t kOfFloat = 1, kIfZero = 6;
    TTI_SFPABS(0, operand, kSpare, kOfFloat);
    TTI_SFPSETCC(0, kSpare, 0, kIfZero);
    TTI_SFPMOV(0, kZero, kResult, 0);
    TTI_SFPENCC(3, 0, 0, 10);  // all lanes on again
}

/// With 16-bit registers, 0.81 rounds the product and makes zero times anything zero.
ALWI void multiply() {
    TTI_SFPMUL(kLeft, kRight, kZero, kResult, 0);
    TTI_SFPNOP;
    if constexpr (!DST_ACCUM_MODE) {
        round_result();
        zero_result_where_zero<kLeft>();
        zero_result_where_zero<kRight>();
    }
}

}  // namespace km::forward
#endif
