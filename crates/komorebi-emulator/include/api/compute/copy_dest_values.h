// From one register to another.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(copy_dest_values_init, Plain, Move)
KM_VECTOR(copy_dest_values, Format, (uint32_t from, uint32_t to), Move, to, from)
KM_VECTOR(copy_dest_values, Plain, (uint32_t from, uint32_t to), Move, to, from)

}  // namespace ckernel
