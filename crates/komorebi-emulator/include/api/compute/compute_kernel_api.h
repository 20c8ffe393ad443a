// The vector unit's most common functions.
#pragma once

#include "komorebi/emulator/reduction.h"
#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_UNARY(tanh, Tanh, x)
KM_UNARY(silu, Silu, x)
KM_UNARY(square, Square, x)
KM_UNARY(abs, Abs, x)
KM_UNARY(sign, Sign, x)
KM_UNARY(exp2, Exp2, x)
KM_UNARY(expm1, Expm1, x)
KM_UNARY(log, Log, x, real(1))
KM_SCALAR(log_with_base, Log, x, scalar(p))
KM_SCALAR(power, Power, x, scalar(p))
KM_SCALAR(heaviside, Heaviside, x, scalar(p))
KM_SCALAR(unary_max, Max, x, scalar(p))
KM_SCALAR(unary_min, Min, x, scalar(p))
KM_VECTOR(abs_tile_int32, (uint32_t x), AbsInt, x, x)
KM_VECTOR_INIT(sigmoid_tile_init, Sigmoid)
KM_VECTOR_INIT(power_iterative_tile_init, Mul)
KM_VECTOR_INIT(sfpu_reduce_init, Add)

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
    static_assert(format != DataFormat::UInt32, "the emulator lacks sfpu_reduce for UInt32");
    ASSERT(dim == ReduceDim::REDUCE_ROW || columns * rows == 1);
    for (uint32_t row = 0; row < rows; row++) {
        KM_CALL(vector_reduce, static_cast<uint32_t>(pool), static_cast<uint32_t>(dim),
                km::emulator::is_integer(format), first + row * columns, columns);
    }
}

}  // namespace ckernel
