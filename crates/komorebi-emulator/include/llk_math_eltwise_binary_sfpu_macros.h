// Running a kernel's own SFPI function over several registers.
#pragma once

#include "llk_math_eltwise_unary_sfpu_macros.h"

/// Calls `function(a, b, to, arguments...)` for each face, with `dst_reg[0]` at that face of
/// register 0. So the function finds register `a` at `dst_reg[a * 32]`.
template <typename Function, typename... Arguments>
KM_INLINE void _llk_math_eltwise_binary_sfpu_params_(Function function, uint32_t a, uint32_t b,
                                                     uint32_t to, VectorMode mode = VectorMode::RC,
                                                     Arguments... arguments) {
    _llk_math_eltwise_unary_sfpu_params_(function, 0, mode, a, b, to, arguments...);
}

#define SFPU_BINARY_INIT(name) SFPU_UNARY_INIT(name)
