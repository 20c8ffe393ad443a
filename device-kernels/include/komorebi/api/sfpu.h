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

/// The scalars that an init leaves in the vector unit.
enum Kept { kExpScale, kDivisor, kZeroPoint, kOldWeight, kNewWeight };

/// With a face_mask(), limits a formula to the even columns.
constexpr uint32_t kEvenColumns = 1 << 4;

#ifdef INP_FLOAT32
constexpr bool kWholeSoftplus = true;
#else
constexpr bool kWholeSoftplus = false;
#endif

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

/// The bits of an integer format's values.
KM_INLINE constexpr uint32_t value_mask(DataFormat format) {
    return format == DataFormat::UInt16 ? 0xFFFF : ~0u;
}

/// The bit to flip so that a format's integers compare as signed ones.
KM_INLINE constexpr uint32_t order_bit(DataFormat format) {
    return format == DataFormat::Int32 ? 0 : 1u << 31;
}

KM_INLINE constexpr bool is_sfpu_float(DataFormat format) {
    return format == DataFormat::Float32 || format == DataFormat::Float16_b;
}

}  // namespace km::api
