// a + p b c, of floats.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(addcmul_tile_init, Plain, Addcmul)

template <DataFormat format, bool = DST_ACCUM_MODE>
KM_INLINE void addcmul_tile(uint32_t a, uint32_t b, uint32_t c, uint32_t to, uint32_t p) {
    static_assert(!km::emulator::is_integer(format),
                  "the emulator lacks addcmul_tile for integers");
    vector(kmw_Addcmul, to, a, b, c, km::emulator::scalar(p));
}

}  // namespace ckernel
