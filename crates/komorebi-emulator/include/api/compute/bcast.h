// Element-wise arithmetic whose second operand is a tile's first row, column or element, repeated.
// A product is added to its register.
#pragma once

#include "api/compute/eltwise_binary.h"

namespace ckernel {

template <EltwiseBinaryType type, BroadcastType part>
KM_INLINE void bcast_init(uint32_t, uint32_t) {
    KM_CALL(configure, operation(km::emulator::kind(type), part), false);
}

/// A broadcast of rows repeats `row`.
template <EltwiseBinaryType type, BroadcastType part, bool = DST_ACCUM_MODE>
KM_INLINE void any_tiles_bcast(uint32_t cb0, uint32_t cb1, uint32_t tile0, uint32_t tile1,
                               uint32_t to, uint32_t row = 0) {
    using namespace km::emulator;
    KM_CALL(binary_tiles, operation(kind(type), part), tile(cb0, tile0), tile(cb1, tile1), to, row);
}

// Such as `add_bcast_rows_init` (once `add_bcast_rows_init_short`) and `add_tiles_bcast_rows`.
// Only the form for rows can choose which row of the tile it repeats.
#define KM_BROADCAST(name, type, suffix, part, row, ...)                                   \
    KM_INLINE void name##_bcast_##suffix##_init(uint32_t cb0, uint32_t cb1) {              \
        bcast_init<type, part>(cb0, cb1);                                                  \
    }                                                                                      \
    KM_INLINE void name##_bcast_##suffix##_init_short(uint32_t cb0, uint32_t cb1) {        \
        bcast_init<type, part>(cb0, cb1);                                                  \
    }                                                                                      \
    template <bool = DST_ACCUM_MODE>                                                       \
    KM_INLINE void name##_tiles_bcast_##suffix(uint32_t cb0, uint32_t cb1, uint32_t tile0, \
                                               uint32_t tile1, __VA_ARGS__) {              \
        any_tiles_bcast<type, part>(cb0, cb1, tile0, tile1, to, row);                      \
    }
#define KM_BROADCASTS(name, type)                                                                 \
    KM_BROADCAST(name, type, rows, BroadcastType::ROW, row, uint32_t to, uint32_t row = 0)        \
    KM_BROADCAST(name, type, cols, BroadcastType::COL, 0, uint32_t to)                            \
    KM_BROADCAST(name, type, scalar, BroadcastType::SCALAR, 0, uint32_t to)                       \
    template <BroadcastType part, bool = DST_ACCUM_MODE>                                          \
    KM_INLINE void name##_tiles_bcast(uint32_t cb0, uint32_t cb1, uint32_t tile0, uint32_t tile1, \
                                      uint32_t to, uint32_t row = 0) {                            \
        any_tiles_bcast<type, part>(cb0, cb1, tile0, tile1, to, row);                             \
    }

KM_BROADCASTS(add, EltwiseBinaryType::ELWADD)
KM_BROADCASTS(sub, EltwiseBinaryType::ELWSUB)
KM_BROADCASTS(mul, EltwiseBinaryType::ELWMUL)
#undef KM_BROADCASTS
#undef KM_BROADCAST

template <BroadcastType part, bool = DST_ACCUM_MODE>
KM_INLINE void unary_bcast_init(uint32_t cb) {
    part == BroadcastType::NONE ? copy_init(cb)
                                : KM_CALL(configure, operation(km::emulator::kRepeat, part), 0);
}

/// Fills a register with a tile's first row, column or element.
template <BroadcastType part, bool = DST_ACCUM_MODE>
KM_INLINE void unary_bcast(uint32_t cb, uint32_t tile, uint32_t to) {
    const auto kind = part == BroadcastType::NONE ? km::emulator::kCopy : km::emulator::kRepeat;
    KM_CALL(copy_tile, operation(kind, part), km::emulator::tile(cb, tile), to);
}

template <BroadcastType>
KM_INLINE void unary_bcast_uninit(uint32_t) {
    KM_CALL(configure, km::emulator::kNothing, 0);
}

/// The older start-up and init in one.
template <EltwiseBinaryType type, BroadcastType part>
KM_INLINE void init_bcast(uint32_t cb0, uint32_t cb1, uint32_t out) {
    compute_kernel_hw_startup(cb0, cb1, out);
    bcast_init<type, part>(cb0, cb1);
}

/// The halves of an init, for math and for unpack, which ttnn's helpers call themselves. The
/// emulator has one set-up for both, which math's half makes.
template <EltwiseBinaryType type, BroadcastType part, MathFidelity fidelity>
KM_INLINE void llk_math_eltwise_binary_init(uint32_t, uint32_t, bool accumulate = false) {
    KM_CALL(configure, operation(km::emulator::kind(type), part), accumulate);
}

template <BroadcastType>
KM_INLINE void llk_unpack_AB_init(uint32_t cb0, uint32_t cb1) {
    km::emulator::fact(cb0, km::emulator::kPages), km::emulator::fact(cb1, km::emulator::kPages);
}

}  // namespace ckernel
