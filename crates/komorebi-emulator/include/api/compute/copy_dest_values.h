// From one register to another.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(copy_dest_values_init, Move)
KM_VECTOR(copy_dest_values, (uint32_t from, uint32_t to), Move, to, from)

}  // namespace ckernel
