// Converting and comparing the bits of a bf16, in a kernel's own code.
#pragma once

#include "komorebi/target.hpp"

constexpr uint16_t NEG_INF_BFLOAT16 = 0xFF80, POS_INF_BFLOAT16 = 0x7F80, NAN_BFLOAT16 = 0x7FFF;
constexpr uint16_t BFLOAT16_SIGN_MASK = 1 << 15, BFLOAT16_MAGNITUDE_MASK = (1 << 15) - 1;
constexpr uint16_t BFLOAT16_EXPONENT_MASK = 0xFF << 7, BFLOAT16_MANTISSA_MASK = (1 << 7) - 1;

KM_INLINE float bf16_to_fp32(uint16_t bits) {
    return __builtin_bit_cast(float, uint32_t{bits} << 16);
}

KM_INLINE uint16_t fp32_to_bf16_truncate(float value) {
    return __builtin_bit_cast(uint32_t, value) >> 16;
}

/// To nearest, ties to even.
KM_INLINE uint16_t fp32_to_bf16(float value) {
    return (__builtin_bit_cast(uint32_t, value) + 0x7FFF + fp32_to_bf16_truncate(value) % 2) >> 16;
}

/// In the order of the bit patterns, so that +0 is greater than -0.
KM_INLINE bool bfloat16_greater(uint16_t a, uint16_t b) {
    return (a >> 15 ? 0x7FFF - a : a) > (b >> 15 ? 0x7FFF - b : b);
}
