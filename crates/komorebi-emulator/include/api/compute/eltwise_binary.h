// Element-wise arithmetic on two tiles of circular buffers, on the matrix unit.
//
// Tiles count from each buffer's front. With `accumulate` in the init, a result is added to its
// register, as a product of two tiles always is.
#pragma once

#include "api/compute/common.h"

namespace ckernel {

template <bool /*unpacker too*/, EltwiseBinaryType type>
KM_INLINE void binary_tiles_init(uint32_t, uint32_t, bool accumulate = false) {
    KM_CALL(configure, km::emulator::kind(type), accumulate);
}

// Each name has an init and an operation for two tiles, and for a tile and the register itself.
// Before 0.81, the first init was `add_tiles_init` and so on.
#define KM_BINARY(name, kind)                                                               \
    KM_INLINE void name##_init(uint32_t, uint32_t, bool accumulate = false,                 \
                               uint32_t /*line*/ = 0) {                                     \
        KM_CALL(configure, kind, accumulate);                                               \
    }                                                                                       \
    KM_INLINE void name##_tiles_init(uint32_t cb0, uint32_t cb1, bool accumulate = false) { \
        name##_init(cb0, cb1, accumulate);                                                  \
    }                                                                                       \
    template <bool = DST_ACCUM_MODE>                                                        \
    KM_INLINE void name##_tiles(uint32_t cb0, uint32_t cb1, uint32_t tile0, uint32_t tile1, \
                                uint32_t to) {                                              \
        using km::emulator::tile;                                                           \
        KM_CALL(binary_tiles, kind, tile(cb0, tile0), tile(cb1, tile1), to, 0);             \
    }                                                                                       \
    template <EltwiseBinaryReuseDestType reuse>                                             \
    KM_INLINE void name##_reuse_dest_init(uint32_t) {                                       \
        static_assert(reuse != EltwiseBinaryReuseDestType::NONE,                            \
                      "say which operand is the register");                                 \
        KM_CALL(configure, operation(kind, 0, reuse), false);                               \
    }                                                                                       \
    template <EltwiseBinaryReuseDestType reuse, bool = DST_ACCUM_MODE>                      \
    KM_INLINE void name##_reuse_dest_tiles(uint32_t cb, uint32_t tile, uint32_t to) {       \
        static_assert(reuse != EltwiseBinaryReuseDestType::NONE,                            \
                      "say which operand is the register");                                 \
        KM_CALL(reuse_tile, operation(kind, 0, reuse), km::emulator::tile(cb, tile), to);   \
    }

KM_BINARY(add, km::emulator::kAdd)
KM_BINARY(sub, km::emulator::kSub)
KM_BINARY(mul, km::emulator::kMul)
#undef KM_BINARY

/// The start-up's older name.
KM_INLINE void binary_op_init_common(uint32_t cb0, uint32_t cb1, uint32_t out) {
    compute_kernel_hw_startup(cb0, cb1, out);
}

}  // namespace ckernel
