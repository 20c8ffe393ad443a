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
KM_INLINE void sfpu_keep(api::Kept place, uint32_t bits) { KM_CALL(vector_keep, place, bits); }
KM_INLINE uint32_t sfpu_kept(api::Kept place) { return KM_CALL(vector_kept, place); }
template <uint32_t bits>
KM_INLINE void keep_exp_scale() {
    sfpu_keep(api::kExpScale, bits ^ 0x3F800000);  // so that it starts as 1
}
KM_INLINE uint32_t exp_scale() { return sfpu_kept(api::kExpScale) ^ 0x3F800000; }
KM_INLINE void check_exp_scale(uint32_t own) { KM_CALL(check_exp_scale, own, exp_scale()); }

KM_INLINE void sfpu_apply(uint32_t formula, uint32_t face_mask, uint32_t out, Operand a,
                          Operand b = {}, Operand c = {}, Operand d = {}) {
    KM_CALL(vector, face_mask << 16 | formula, out, a.word, b.word, c.word, d.word);
}
KM_INLINE void sfpu_apply(uint32_t formula, VectorMode faces, uint32_t out, Operand a,
                          Operand b = {}, Operand c = {}, Operand d = {}) {
    sfpu_apply(formula, api::face_mask(faces), out, a, b, c, d);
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
template <api::Operation kind, BroadcastType part>
KM_INLINE void sfpu_broadcast(uint32_t x, uint32_t other) {
    KM_CALL(vector_broadcast, (kOperation<kind, part>), x, other);
}
KM_INLINE void sfpu_fold(uint32_t x, bool down) { KM_CALL(vector_fold, x, down); }
KM_INLINE void sfpu_add_row(uint32_t x, uint32_t row, uint32_t to) {
    KM_CALL(vector_add_row, x, row, to);
}
KM_INLINE void sfpu_clear_averages() { KM_CALL(clear_averages); }
KM_INLINE void sfpu_averages(uint32_t x, uint32_t old_weight, uint32_t new_weight) {
    KM_CALL(moving_averages, x, old_weight, new_weight);
}
KM_INLINE void sfpu_seed(uint32_t seed) { KM_CALL(vector_seed, seed); }
KM_INLINE void sfpu_random(uint32_t out, uint32_t from, uint32_t range) {
    KM_CALL(vector_random, false, out, from, range);
}
KM_INLINE void sfpu_dropout(uint32_t x, uint32_t chance, uint32_t scale) {
    KM_CALL(vector_random, true, x, chance, scale);
}

/// While this lives, the vector unit works on the packer's registers. Unless `surely`, it does so
/// only if math holds none.
struct SfpuOnPacker {
    KM_INLINE explicit SfpuOnPacker(bool surely = true) { KM_CALL(vector_to_packer, surely); }
    KM_INLINE ~SfpuOnPacker() { KM_CALL(vector_to_math); }
};

KM_INLINE float power_of_ten(int32_t exponent) { return __builtin_powif(10, exponent); }

}  // namespace km::target
