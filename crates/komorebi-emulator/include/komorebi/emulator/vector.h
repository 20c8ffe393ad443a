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

KM_INLINE constexpr bool is_vector_integer(DataFormat format) {
    return is_integer(format) && format != DataFormat::UInt8;
}

KM_INLINE constexpr bool is_vector_float(DataFormat format) {
    return format == DataFormat::Float32 || format == DataFormat::Float16_b;
}

}  // namespace km::emulator

// The template parameters that tt-metal gives a function, which the macros below take as a `head`.
// They change no result here, but a call that tt-metal refuses must not compile.
// clang-format off
#define KM_HEAD_Plain
#define KM_HEAD_Flag template <bool = false>
#define KM_HEAD_Flags2 template <bool = false, bool = false>
#define KM_HEAD_Flags3 template <bool = false, bool = false, bool = false>
#define KM_HEAD_Mode template <bool approximate>
#define KM_HEAD_ModeFlag template <bool approximate, bool = false>
#define KM_HEAD_Format template <DataFormat format>
#define KM_HEAD_Formats template <uint32_t from_code, uint32_t to_code>
#define KM_HEAD_Integers KM_HEAD_Format requires(km::emulator::is_vector_integer(format))
#define KM_HEAD_Floats KM_HEAD_Format requires(km::emulator::is_vector_float(format))
#define KM_HEAD_FloatsFlag \
    template <DataFormat format, bool = false> requires(km::emulator::is_vector_float(format))
#define KM_HEAD_Pool template <PoolType pool, DataFormat format, bool = false>
// clang-format on

/// Defines an init.
#define KM_VECTOR_INIT(name, head, function) \
    KM_HEAD_##head KM_INLINE void name() { KM_CALL(vector_init, kmw_##function); }

/// Defines a function with these parameters. The rest is the register that gets the result, and
/// then the operands.
#define KM_VECTOR(name, head, parameters, function, ...) \
    KM_HEAD_##head KM_INLINE void name parameters {      \
        using namespace km::emulator;                    \
        vector(kmw_##function, __VA_ARGS__);             \
    }

/// Defines `name_tile_init()` and `name_tile(x)`. The rest is the operands.
#define KM_UNARY(name, init_head, head, function, ...)    \
    KM_VECTOR_INIT(name##_tile_init, init_head, function) \
    KM_VECTOR(name##_tile, head, (uint32_t x), function, x, __VA_ARGS__)

/// The same for `name_tile(x, p)`, and for `name_tile(a, b, to)`.
#define KM_SCALAR(name, init_head, head, function, ...)   \
    KM_VECTOR_INIT(name##_tile_init, init_head, function) \
    KM_VECTOR(name##_tile, head, (uint32_t x, uint32_t p), function, x, __VA_ARGS__)
#define KM_PAIR(name, init_head, head, function, ...)     \
    KM_VECTOR_INIT(name##_tile_init, init_head, function) \
    KM_VECTOR(name##_tile, head, (uint32_t a, uint32_t b, uint32_t to), function, to, __VA_ARGS__)
