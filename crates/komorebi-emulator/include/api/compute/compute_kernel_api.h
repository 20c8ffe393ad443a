// The vector unit's most common functions.
#pragma once

#include "komorebi/emulator/reduction.h"
#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(tanh, Flags2, Flags2, Tanh, x)
KM_UNARY(silu, Plain, Flag, Silu, x)
KM_UNARY(square, Plain, Flag, Square, x)
KM_UNARY(abs, Plain, Plain, Abs, x)
KM_UNARY(sign, Plain, Plain, Sign, x)
KM_UNARY(exp2, Flag, Flag, Exp2, x)
KM_UNARY(expm1, Flags2, Flags2, Expm1, x)
KM_UNARY(log, Flags2, Flags2, Log, x, real(1))
KM_SCALAR(log_with_base, Flags2, Flags3, Log, x, scalar(p))
KM_SCALAR(power, Plain, Flag, Power, x, scalar(p))
KM_SCALAR(heaviside, Plain, Plain, Heaviside, x, scalar(p))
KM_SCALAR(unary_max, Plain, Plain, Max, x, scalar(p))
KM_SCALAR(unary_min, Plain, Plain, Min, x, scalar(p))
KM_VECTOR(abs_tile_int32, Plain, (uint32_t x), AbsInt, x, x)
KM_VECTOR_INIT(sigmoid_tile_init, Flag, Sigmoid)
KM_VECTOR_INIT(power_iterative_tile_init, Plain, Mul)
KM_VECTOR_INIT(sfpu_reduce_init, Pool, Add)

template <VectorMode mode = VectorMode::RC, bool = false, bool = DST_ACCUM_MODE>
KM_INLINE void sigmoid_tile(uint32_t x) {
    km::emulator::vector_in(mode, kmw_Sigmoid, x, x);
}

/// `exponent` is a whole number, and not a float's bits.
KM_INLINE void power_iterative_tile(uint32_t x, uint32_t exponent) {
    vector(kmw_Power, x, x, km::emulator::real(exponent));
}

/// Folds a register's columns into its first row. Or, for each of `rows` rows of `columns`
/// registers, folds their rows into the first column of the first.
template <PoolType pool, DataFormat format, ReduceDim dim = ReduceDim::REDUCE_COL,
          bool = DST_ACCUM_MODE>
KM_INLINE void sfpu_reduce(uint32_t first, uint32_t columns = 1, uint32_t rows = 1) {
    static_assert(dim != ReduceDim::REDUCE_SCALAR, "sfpu_reduce folds rows or columns");
    static_assert(dim != ReduceDim::REDUCE_ROW || pool != PoolType::AVG,
                  "sfpu_reduce averages only columns");
    static_assert(km::emulator::is_vector_float(format) || km::emulator::is_vector_integer(format),
                  "sfpu_reduce takes f32, bf16 and integers of 16 or 32 bits");
    static_assert(format != DataFormat::UInt32, "the emulator lacks sfpu_reduce for UInt32");
    ASSERT(dim == ReduceDim::REDUCE_ROW || columns * rows == 1);
    for (uint32_t row = 0; row < rows; row++) {
        KM_CALL(vector_reduce, static_cast<uint32_t>(pool), static_cast<uint32_t>(dim),
                km::emulator::is_integer(format), first + row * columns, columns);
    }
}

}  // namespace ckernel
