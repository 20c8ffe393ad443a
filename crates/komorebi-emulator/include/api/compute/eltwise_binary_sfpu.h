// Element-wise arithmetic on two registers, on the vector unit. The three may coincide.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(add_binary_tile_init, Plain, Add)
KM_VECTOR_INIT(sub_binary_tile_init, Plain, Sub)
KM_VECTOR_INIT(rsub_binary_tile_init, Plain, Sub)
KM_VECTOR_INIT(mul_binary_tile_init, Plain, Mul)

template <DstRoundingMode rounding = DstRoundingMode::Default, bool = DST_ACCUM_MODE>
KM_INLINE void add_binary_tile(uint32_t a, uint32_t b, uint32_t to) {
    rounding == DstRoundingMode::Default ? KM_CALL(vector_binary, km::emulator::kAdd, a, b, to)
                                         : km::emulator::vector(kmw_AddRounded, to, a, b);
}

template <DstRoundingMode rounding = DstRoundingMode::Default, bool = DST_ACCUM_MODE>
KM_INLINE void sub_binary_tile(uint32_t a, uint32_t b, uint32_t to) {
    rounding == DstRoundingMode::Default ? KM_CALL(vector_binary, km::emulator::kSub, a, b, to)
                                         : km::emulator::vector(kmw_SubRounded, to, a, b);
}

template <DstRoundingMode rounding = DstRoundingMode::Default, bool = DST_ACCUM_MODE>
KM_INLINE void rsub_binary_tile(uint32_t a, uint32_t b, uint32_t to) {
    sub_binary_tile<rounding>(b, a, to);
}

template <bool = DST_ACCUM_MODE>
KM_INLINE void mul_binary_tile(uint32_t a, uint32_t b, uint32_t to) {
    KM_CALL(vector_binary, km::emulator::kMul, a, b, to);
}

KM_PAIR(div_binary, Plain, Flag, Div, a, b)
KM_PAIR(power_binary, Plain, Flag, Power, a, b)
KM_PAIR(eq_binary, Plain, Plain, Equal, a, b)
KM_PAIR(ne_binary, Plain, Plain, Unequal, a, b)
KM_PAIR(lt_binary, Plain, Plain, Less, a, b)
KM_PAIR(le_binary, Plain, Plain, LessOrEqual, a, b)
KM_PAIR(gt_binary, Plain, Plain, Less, b, a)
KM_PAIR(ge_binary, Plain, Plain, LessOrEqual, b, a)

}  // namespace ckernel
