// The reciprocal.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

enum class ReciprocalDestAcc { BF16, FP32 };
enum class ReciprocalApproxMode { Default, Precise, Approximate };

#define KM_HEAD_Recip                                      \
    template <ReciprocalDestAcc = ReciprocalDestAcc::BF16, \
              ReciprocalApproxMode = ReciprocalApproxMode::Default>
KM_VECTOR_INIT(recip_tile_init, Recip, Recip)

KM_HEAD_Recip KM_INLINE void recip_tile(uint32_t x, VectorMode mode = VectorMode::RC) {
    km::emulator::vector_in(mode, kmw_Recip, x, x);
}

}  // namespace ckernel
