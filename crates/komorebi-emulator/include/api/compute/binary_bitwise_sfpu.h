// Bitwise operations on two registers.
#pragma once

#include "komorebi/emulator/vector.h"

namespace ckernel {

KM_VECTOR_INIT(binary_bitwise_tile_init, Plain, And)
KM_VECTOR(bitwise_and_binary_tile, Integers, (uint32_t a, uint32_t b, uint32_t to), And, to, a, b)
KM_VECTOR(bitwise_or_binary_tile, Integers, (uint32_t a, uint32_t b, uint32_t to), Or, to, a, b)
KM_VECTOR(bitwise_xor_binary_tile, Integers, (uint32_t a, uint32_t b, uint32_t to), Xor, to, a, b)

}  // namespace ckernel
