// The reciprocal.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

enum class ReciprocalDestAcc { BF16, FP32 };
enum class ReciprocalApproxMode { Default, Precise, Approximate };

KM_VECTOR_INIT(recip_tile_init, Recip)

template <auto...>
KM_INLINE void recip_tile(uint32_t x, VectorMode mode = VectorMode::RC) {
    km::emulator::vector_in(mode, kmw_Recip, x, x);
}

}  // namespace ckernel
