// 1 for zero, and 0 for anything else.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(logical_not_tile_init, Plain, Equal)

template <DataFormat format>
KM_INLINE void logical_not_tile(uint32_t x) {
    static_assert(format != DataFormat::UInt8 && format != DataFormat::Int8,
                  "logical_not_tile takes no 8-bit integers");
    vector(km::emulator::is_integer(format) ? kmw_EqualInt : kmw_Equal, x, x,
           km::emulator::scalar(0));
}

}  // namespace ckernel
