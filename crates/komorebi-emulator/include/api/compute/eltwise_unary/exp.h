// The exponential.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

enum class InputClamping : uint8_t { None, ClampToNegative };

template <bool approximate = false, uint32_t scale = 0x3F800000,
          InputClamping = InputClamping::ClampToNegative, bool = DST_ACCUM_MODE>
KM_INLINE void exp_tile_init() {
    static_assert(!approximate || scale == 0x3F800000,
                  "the emulator lacks exp_tile_init's scale; give it to exp_tile");
    KM_CALL(vector_init, kmw_Exp);
}

/// With `scaled`, the argument is first multiplied by `scale`, the bits of a bf16.
template <bool = false, bool scaled = false, InputClamping = InputClamping::ClampToNegative,
          int vectors = 8, bool = DST_ACCUM_MODE>
KM_INLINE void exp_tile(uint32_t x, VectorMode mode = VectorMode::RC, uint16_t scale = 0x3F80) {
    static_assert(vectors == 8, "the emulator lacks exp_tile on part of a face");
    vector_in(mode, kmw_Exp, x, x, km::emulator::scalar((scaled ? scale : 0x3F80u) << 16));
}

}  // namespace ckernel
