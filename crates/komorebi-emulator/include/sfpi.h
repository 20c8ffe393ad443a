// The core of SFPI, in which kernels write their own code for the vector unit.
//
// A vector has 32 lanes, and `dst_reg[i]` is the i-th vector from the counter: a face has 8, and a
// register 32. Inside `v_if`, assignments change only the lanes where the condition holds. Each
// operation is modelled as one cycle. A card has 8 vectors for all variables; the emulator has no
// limit.
#pragma once

#include "komorebi/primitives/sfpu.h"

namespace km::emulator {

typedef float Reals __attribute__((vector_size(128), aligned(16)));
typedef int32_t Ints __attribute__((vector_size(128), aligned(16)));
typedef uint32_t Words __attribute__((vector_size(128), aligned(16)));

/// The lanes that conditions have switched off, and the vector that `dst_reg[0]` is.
inline Ints lanes_off;
inline uint32_t vector_counter;

KM_RUNTIME void load_or_store(uint32_t vector, Words& value, bool store) {
    auto* const elements =
        reinterpret_cast<uint32_t*>(KM_CALL(register_address, vector / 32, store));
    // A vector is the even or the odd columns of four rows of a face.
    const uint32_t face = vector / 8 % 4,
                   first = (face / 2 * 16 + vector % 8 / 2 * 4) * 32 + face % 2 * 16 + vector % 2;
    for (uint32_t lane = 0; lane < 32; lane++) {
        uint32_t& element = elements[first + lane / 8 * 32 + lane % 8 * 2];
        if (!store) {
            value[lane] = element;
        } else if (!lanes_off[lane]) {
            element = value[lane];
        }
    }
}

}  // namespace km::emulator

namespace sfpi {

#define sfpi_inline KM_INLINE
#define KM_LANES(Result, ...)                             \
    Result result;                                        \
    result.lanes = (decltype(result.lanes))(__VA_ARGS__); \
    km::emulator::context().fuel--;                       \
    return result

/// A condition in each lane.
struct vBool {
    km::emulator::Ints lanes;
    KM_RUNTIME vBool operator&&(const vBool& other) const { KM_LANES(vBool, lanes & other.lanes); }
    KM_RUNTIME vBool operator||(const vBool& other) const { KM_LANES(vBool, lanes | other.lanes); }
    KM_RUNTIME vBool operator!() const { KM_LANES(vBool, ~lanes); }
};

#define KM_OPERATOR(Type, op)                                          \
    friend KM_RUNTIME Type operator op(const Type& a, const Type& b) { \
        KM_LANES(Type, (Type::Math)a.lanes op(Type::Math) b.lanes);    \
    }                                                                  \
    KM_RUNTIME Type& operator op##=(const Type& other) { return *this = *this op other; }
#define KM_TEST(Type, op)                                               \
    friend KM_RUNTIME vBool operator op(const Type& a, const Type& b) { \
        KM_LANES(vBool, a.lanes op b.lanes);                            \
    }
#define KM_VECTOR_TYPE(Type, Lanes, MathLanes, Scalar)                       \
    using Math = km::emulator::MathLanes;                                    \
    km::emulator::Lanes lanes = {};                                          \
    Type() = default;                                                        \
    Type(const Type&) = default;                                             \
    KM_RUNTIME Type(Scalar value) : lanes(value - km::emulator::Lanes{}) {}  \
    KM_RUNTIME Type& operator=(const Type& other) {                          \
        return lanes = km::emulator::lanes_off ? lanes : other.lanes, *this; \
    }                                                                        \
    KM_OPERATOR(Type, +)                                                     \
    KM_OPERATOR(Type, -)                                                     \
    KM_TEST(Type, ==)                                                        \
    KM_TEST(Type, !=) KM_TEST(Type, <) KM_TEST(Type, <=) KM_TEST(Type, >) KM_TEST(Type, >=)
#define KM_INTEGER_TYPE(Type, Lanes, Scalar)                                      \
    KM_VECTOR_TYPE(Type, Lanes, Words, Scalar)                                    \
    KM_OPERATOR(Type, &)                                                          \
    KM_OPERATOR(Type, |) KM_OPERATOR(Type, ^) KM_RUNTIME Type operator~() const { \
        KM_LANES(Type, ~lanes);                                                   \
    }                                                                             \
    KM_RUNTIME Type operator<<(uint32_t count) const {                            \
        KM_LANES(Type, (Math)lanes << count % 32);                                \
    }                                                                             \
    KM_RUNTIME Type operator>>(uint32_t count) const { KM_LANES(Type, lanes >> count % 32); }

/// A product and a sum round one after the other, where a card may fuse them.
struct vFloat {
    KM_VECTOR_TYPE(vFloat, Reals, Reals, float)
    KM_OPERATOR(vFloat, *)
    KM_RUNTIME vFloat operator-() const { KM_LANES(vFloat, -lanes); }
};

struct vInt {
    KM_INTEGER_TYPE(vInt, Ints, int32_t)
};

struct vUInt {
    KM_INTEGER_TYPE(vUInt, Words, uint32_t)
};

constexpr float vConst0 = 0, vConst1 = 1, vConstNeg1 = -1;

template <typename To, typename From>
KM_RUNTIME To reinterpret(const From& value) {
    KM_LANES(To, value.lanes);
}

KM_RUNTIME vFloat abs(const vFloat& x) {
    KM_LANES(vFloat, (km::emulator::Words)x.lanes & 0x7FFFFFFF);
}
KM_RUNTIME vInt abs(const vInt& x) {
    KM_LANES(vInt, x.lanes < 0 ? -(km::emulator::Words)x.lanes : (km::emulator::Words)x.lanes);
}

/// The exponent less its bias, and the significand with its leading one.
KM_RUNTIME vInt exexp(const vFloat& x) {
    KM_LANES(vInt, ((km::emulator::Words)x.lanes >> 23 & 0xFF) - 127);
}
KM_RUNTIME vInt exman8(const vFloat& x) {
    KM_LANES(vInt, ((km::emulator::Words)x.lanes & 0x7FFFFF) | 0x800000);
}

/// Replace the biased exponent, and the sign.
KM_RUNTIME vFloat setexp(const vFloat& x, const vInt& exponent) {
    KM_LANES(vFloat, ((km::emulator::Words)x.lanes & 0x807FFFFF) |
                         ((km::emulator::Words)exponent.lanes & 0xFF) << 23);
}
KM_RUNTIME vFloat setsgn(const vFloat& x, const vFloat& sign) {
    KM_LANES(vFloat,
             (km::emulator::Words)abs(x).lanes | ((km::emulator::Words)sign.lanes & 0x80000000));
}

/// The argument is a sign and a magnitude, and the rounding is to nearest.
KM_RUNTIME vFloat int32_to_float(const vInt& x, int /*rounding*/) {
    const auto size = __builtin_convertvector(x.lanes & 0x7FFFFFFF, km::emulator::Reals);
    KM_LANES(vFloat, x.lanes < 0 ? -size : size);
}

/// One vector of the registers. A store of floats flushes denormals, and a 16-bit register
/// truncates.
struct vDReg {
    uint32_t vector;

    template <typename Vector>
    KM_RUNTIME Vector load() const {
        km::emulator::Words words;
        km::emulator::load_or_store(vector, words, false);
        KM_LANES(Vector, words);
    }

    KM_RUNTIME operator vFloat() const { return load<vFloat>(); }
    KM_RUNTIME operator vInt() const { return load<vInt>(); }
    KM_RUNTIME operator vUInt() const { return load<vUInt>(); }

    KM_RUNTIME void operator=(vUInt value) const {
        km::emulator::load_or_store(vector, value.lanes, true);
    }
    KM_RUNTIME void operator=(const vInt& value) const { *this = reinterpret<vUInt>(value); }
    KM_RUNTIME void operator=(const vFloat& value) const {
        vUInt bits = reinterpret<vUInt>(value);
        bits.lanes &= (bits.lanes & 0x7F800000) == 0
                          ? km::emulator::Words{} + 0x80000000
                          : km::emulator::Words{} + (DST_ACCUM_MODE ? ~0u : ~0u << 16);
        *this = bits;
    }
    KM_RUNTIME void operator=(float value) const { *this = vFloat(value); }
    KM_RUNTIME void operator=(int32_t value) const { *this = vInt(value); }
    KM_RUNTIME void operator=(const vDReg& other) const { *this = vFloat(other); }
    vDReg(const vDReg&) = default;
    KM_INLINE explicit vDReg(uint32_t index) : vector(index) {}
};

constexpr struct {
    KM_RUNTIME vDReg operator[](int index) const {
        return vDReg(km::emulator::vector_counter + index);
    }
    KM_RUNTIME void operator++(int) const { km::emulator::vector_counter++; }
    KM_RUNTIME void operator+=(int count) const { km::emulator::vector_counter += count; }
} dst_reg;

/// The state of one `v_if`.
struct vBranches {
    km::emulator::Ints outside = km::emulator::lanes_off, taken = {};

    KM_RUNTIME vBranches() {}
    KM_RUNTIME ~vBranches() { km::emulator::lanes_off = outside; }
    KM_RUNTIME void otherwise() { km::emulator::lanes_off = outside | taken; }
    KM_RUNTIME void only(const vBool& condition) {
        km::emulator::lanes_off |= ~condition.lanes;
        taken |= ~km::emulator::lanes_off;
    }
};

#undef KM_INTEGER_TYPE
#undef KM_VECTOR_TYPE
#undef KM_TEST
#undef KM_OPERATOR
#undef KM_LANES

}  // namespace sfpi

#include "komorebi/emulator/sfpi_library.h"

// clang-format off
#define v_if(...) { sfpi::vBranches km_branches; km_branches.only(__VA_ARGS__);
#define v_elseif(...) km_branches.otherwise(); km_branches.only(__VA_ARGS__);
#define v_else km_branches.otherwise();
#define v_endif }
// clang-format on
