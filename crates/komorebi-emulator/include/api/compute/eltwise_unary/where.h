// Choosing between two registers by a third.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(where_tile_init, Plain, Select)

template <DataFormat format>
KM_INLINE void where_tile(uint32_t test, uint32_t nonzero, uint32_t zero, uint32_t to) {
    km::emulator::vector(km::emulator::is_integer(format) ? kmw_SelectInt : kmw_Select, to, test,
                         nonzero, zero);
}

}  // namespace ckernel
