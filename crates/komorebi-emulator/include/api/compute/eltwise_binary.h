// Element-wise arithmetic on two tiles of circular buffers, on the matrix unit.
//
// Tiles count from each buffer's front. With `accumulate` in the init, a result is added to its
// register, as a product is by default.
#pragma once

#include "api/compute/common.h"

namespace ckernel {

KM_INLINE void add_init(uint32_t cb0, uint32_t cb1, bool accumulate = false) {
    KM_CALL(configure, km::emulator::kAdd, cb0, cb1, accumulate);
}

KM_INLINE void add_tiles(uint32_t cb0, uint32_t cb1, uint32_t tile0, uint32_t tile1, uint32_t to) {
    using km::emulator::tile;
    KM_CALL(binary_tiles, km::emulator::kAdd, tile(cb0, tile0), tile(cb1, tile1), to);
}

KM_INLINE void sub_init(uint32_t cb0, uint32_t cb1, bool accumulate = false) {
    KM_CALL(configure, km::emulator::kSub, cb0, cb1, accumulate);
}

KM_INLINE void sub_tiles(uint32_t cb0, uint32_t cb1, uint32_t tile0, uint32_t tile1, uint32_t to) {
    using km::emulator::tile;
    KM_CALL(binary_tiles, km::emulator::kSub, tile(cb0, tile0), tile(cb1, tile1), to);
}

KM_INLINE void mul_init(uint32_t cb0, uint32_t cb1, bool accumulate = true) {
    KM_CALL(configure, km::emulator::kMul, cb0, cb1, accumulate);
}

KM_INLINE void mul_tiles(uint32_t cb0, uint32_t cb1, uint32_t tile0, uint32_t tile1, uint32_t to) {
    using km::emulator::tile;
    KM_CALL(binary_tiles, km::emulator::kMul, tile(cb0, tile0), tile(cb1, tile1), to);
}

}  // namespace ckernel
