// Running a kernel's own SFPI function over a register.
#pragma once

#include "sfpi.h"

/// Calls `function(arguments...)` for each face of a register, with `dst_reg[0]` at the face's
/// start.
template <typename Function, typename... Arguments>
KM_INLINE void _llk_math_eltwise_unary_sfpu_params_(Function function, uint32_t index,
                                                    VectorMode mode = VectorMode::RC,
                                                    Arguments... arguments) {
    for (uint32_t face = 0; face < 4; face++) {
        if (km::emulator::faces(mode) >> face & 1) {
            km::emulator::vector_counter = index * 32 + face * 8;
            function(arguments...);
        }
    }
}

#define SFPU_UNARY_INIT(name) KM_CALL(vector_init, kmw_Keep)
