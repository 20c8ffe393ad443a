// The terms in which the functions of `sfpu.def` call a target's primitives.
#pragma once

#include "api/compute/common.h"

namespace km::api {

/// The operands of a formula: a DST register, or the same bits in every element.
struct Register {
    uint32_t index;
};
struct Scalar {
    uint32_t bits;
};

KM_INLINE uint32_t bits_of(float value) { return __builtin_bit_cast(uint32_t, value); }

/// A bit for each face of a tile that a mode covers.
KM_INLINE constexpr uint32_t face_mask(VectorMode mode) {
    return mode == VectorMode::RC  ? 0b1111
           : mode == VectorMode::R ? 0b0011
           : mode == VectorMode::C ? 0b0101
                                   : 0b0001;
}

KM_INLINE constexpr bool is_sfpu_integer(DataFormat format) {
    return format == DataFormat::Int32 || format == DataFormat::UInt32 ||
           format == DataFormat::UInt16;
}

KM_INLINE constexpr bool is_integer(DataFormat format) {
    return is_sfpu_integer(format) || format == DataFormat::UInt8;
}

KM_INLINE constexpr bool is_sfpu_float(DataFormat format) {
    return format == DataFormat::Float32 || format == DataFormat::Float16_b;
}

}  // namespace km::api
