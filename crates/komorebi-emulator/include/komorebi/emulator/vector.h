// What the vector unit's headers share. The worker defines each function, in `math/vector.rs`.
//
// A scalar parameter is the bits of an f32, unless the function is for integers. Template flags
// that ask for an approximation are accepted, and give the precise result.
#pragma once

#include "api/compute/common.h"

namespace km::emulator {

/// A register's index, or a constant.
struct Input {
    uint64_t word;
    KM_INLINE constexpr Input(uint32_t index) : word(index) {}
    KM_INLINE constexpr Input(uint32_t bits, bool) : word(uint64_t{1} << 32 | bits) {}
};

KM_INLINE constexpr Input scalar(uint32_t bits) { return {bits, true}; }
KM_INLINE constexpr Input real(float value) { return scalar(__builtin_bit_cast(uint32_t, value)); }

/// A bit for each face that a mode covers.
KM_INLINE constexpr uint32_t faces(VectorMode mode) {
    return mode == VectorMode::RC  ? 0b1111
           : mode == VectorMode::R ? 0b0011
           : mode == VectorMode::C ? 0b0101
                                   : 0b0001;
}

KM_INLINE void vector_in(VectorMode mode, kmw_function function, uint32_t to, Input a,
                         Input b = scalar(0), Input c = scalar(0), Input d = scalar(0)) {
    KM_CALL(vector, faces(mode) << 16 | function, to, a.word, b.word, c.word, d.word);
}

KM_INLINE void vector(kmw_function function, uint32_t to, Input a, Input b = scalar(0),
                      Input c = scalar(0), Input d = scalar(0)) {
    vector_in(VectorMode::RC, function, to, a, b, c, d);
}

KM_INLINE constexpr bool is_integer(DataFormat format) {
    return format == DataFormat::Int32 || format == DataFormat::UInt32 ||
           format == DataFormat::UInt16 || format == DataFormat::UInt8;
}

}  // namespace km::emulator

/// Defines an init.
#define KM_VECTOR_INIT(name, function)        \
    template <auto...>                        \
    KM_INLINE void name() {                   \
        KM_CALL(vector_init, kmw_##function); \
    }

/// Defines a function with these parameters. The rest is the register that gets the result, and
/// then the operands.
#define KM_VECTOR(name, parameters, function, ...) \
    template <auto...>                             \
    KM_INLINE void name parameters {               \
        using namespace km::emulator;              \
        vector(kmw_##function, __VA_ARGS__);       \
    }

/// Defines `name_tile(x)` and `name_tile_init()`. The rest is the operands.
#define KM_UNARY(name, function, ...)          \
    KM_VECTOR_INIT(name##_tile_init, function) \
    KM_VECTOR(name##_tile, (uint32_t x), function, x, __VA_ARGS__)

/// The same for `name_tile(x, p)`, and for `name_tile(a, b, to)`.
#define KM_SCALAR(name, function, ...)         \
    KM_VECTOR_INIT(name##_tile_init, function) \
    KM_VECTOR(name##_tile, (uint32_t x, uint32_t p), function, x, __VA_ARGS__)
#define KM_PAIR(name, function, ...)           \
    KM_VECTOR_INIT(name##_tile_init, function) \
    KM_VECTOR(name##_tile, (uint32_t a, uint32_t b, uint32_t to), function, to, __VA_ARGS__)
