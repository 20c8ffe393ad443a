// The emulator's primitives for the vector unit. See `device-kernels/README.md`.
#pragma once

#include "komorebi/api/sfpu.h"

/// The worker was built with every formula, and knows each by its number.
#define KM_FORMULA(number, ...) number

namespace km::target {

/// A register's index, or with bit 32 a scalar.
struct Operand {
    uint64_t word;
    KM_INLINE Operand(api::Register operand) : word(operand.index) {}
    KM_INLINE Operand(api::Scalar operand = {}) : word(uint64_t{1} << 32 | operand.bits) {}
};

KM_INLINE void sfpu_init(uint32_t constants) { KM_CALL(vector_init, constants); }
KM_INLINE void sfpu_apply(uint32_t formula, VectorMode faces, uint32_t out, Operand a,
                          Operand b = {}, Operand c = {}, Operand d = {}) {
    KM_CALL(vector, api::face_mask(faces) << 16 | formula, out, a.word, b.word, c.word, d.word);
}
template <api::Operation kind>
KM_INLINE void sfpu_binary(uint32_t a, uint32_t b, uint32_t out) {
    KM_CALL(vector_binary, kind, a, b, out);
}
KM_INLINE void sfpu_fill(uint32_t out, float value) { KM_CALL(fill_tile, out, value); }
template <PoolType pool, ReduceDim dim, bool integers>
KM_INLINE void sfpu_reduce(uint32_t first, uint32_t count) {
    KM_CALL(vector_reduce, uint32_t(pool), uint32_t(dim), integers, first, count);
}
KM_INLINE void sfpu_running_sums(uint32_t x, bool first) { KM_CALL(running_sums, x, first); }
KM_INLINE float power_of_ten(int32_t exponent) { return __builtin_powif(10, exponent); }

}  // namespace km::target
