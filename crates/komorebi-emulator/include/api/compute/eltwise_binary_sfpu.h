// Element-wise arithmetic on two registers, on the vector unit. The three may coincide.
#pragma once

#include "api/compute/common.h"

namespace ckernel {

KM_INLINE void add_binary_tile_init() { km::emulator::vector_init(); }

KM_INLINE void add_binary_tile(uint32_t a, uint32_t b, uint32_t to) {
    KM_CALL(vector_binary, km::emulator::kAdd, a, b, to);
}

KM_INLINE void sub_binary_tile_init() { km::emulator::vector_init(); }

KM_INLINE void sub_binary_tile(uint32_t a, uint32_t b, uint32_t to) {
    KM_CALL(vector_binary, km::emulator::kSub, a, b, to);
}

KM_INLINE void mul_binary_tile_init() { km::emulator::vector_init(); }

KM_INLINE void mul_binary_tile(uint32_t a, uint32_t b, uint32_t to) {
    KM_CALL(vector_binary, km::emulator::kMul, a, b, to);
}

}  // namespace ckernel
