// The functions of SFPI that compare floats or take them apart. `sfpi.h` includes this.
#pragma once

#include "sfpi.h"

namespace km::emulator {

/// The result of one instruction.
template <typename Vector>
KM_RUNTIME Vector with_bits(const Words& bits) {
    sfpi::vUInt words;
    words.lanes = bits;
    return sfpi::reinterpret<Vector>(words);
}

/// The smaller or the larger, by sign and magnitude: a NaN is beyond infinity, and -0 below +0.
KM_RUNTIME sfpi::vFloat extreme(const sfpi::vFloat& a, const sfpi::vFloat& b, bool larger) {
    const Ints x = (Ints)a.lanes, y = (Ints)b.lanes;
    const Ints below = (x < 0 ? x ^ INT32_MAX : x) < (y < 0 ? y ^ INT32_MAX : y);
    return with_bits<sfpi::vFloat>((Words)((larger ? ~below : below) ? x : y));
}

}  // namespace km::emulator

namespace sfpi {

#define KM_BITS(vector) ((km::emulator::Words)(vector).lanes)

enum class MantissaMode { FractionOnly, WithUnitBit, ImplicitOne = WithUnitBit };

template <typename To, typename From>
KM_RUNTIME To as(const From& value) {
    return reinterpret<To>(value);
}

KM_RUNTIME vFloat min(const vFloat& a, const vFloat& b) {
    return km::emulator::extreme(a, b, false);
}
KM_RUNTIME vFloat max(const vFloat& a, const vFloat& b) {
    return km::emulator::extreme(a, b, true);
}
KM_RUNTIME vFloat clamp(const vFloat& x, const vFloat& low, const vFloat& high) {
    return min(max(x, low), high);
}

KM_RUNTIME vFloat copysgn(const vFloat& x, const vFloat& sign) { return setsgn(x, sign); }
KM_RUNTIME vFloat setsgn(const vFloat& x, int sign) {
    return km::emulator::with_bits<vFloat>((KM_BITS(x) & 0x7FFFFFFF) | uint32_t(sign) << 31);
}
KM_RUNTIME vFloat symmetric_clamp(const vFloat& x, float bound) {
    return copysgn(min(abs(x), bound), x);
}

KM_RUNTIME vUInt exman(const vFloat& x, MantissaMode mode = MantissaMode::FractionOnly) {
    const uint32_t unit = mode == MantissaMode::WithUnitBit ? 0x800000 : 0;
    return km::emulator::with_bits<vUInt>((KM_BITS(x) & 0x7FFFFF) | unit);
}
KM_RUNTIME vFloat setman(const vFloat& x, const vUInt& fraction) {
    return km::emulator::with_bits<vFloat>((KM_BITS(x) & 0xFF800000) | (fraction.lanes & 0x7FFFFF));
}
KM_RUNTIME vFloat addexp(const vFloat& x, int amount) {
    const auto exponent = KM_BITS(x) & 0x7F800000;
    const auto sum = (exponent + (uint32_t(amount) << 23)) & 0x7F800000;
    return km::emulator::with_bits<vFloat>((KM_BITS(x) ^ exponent) |
                                           (exponent == 0x7F800000 ? exponent : sum));
}

#undef KM_BITS

}  // namespace sfpi
