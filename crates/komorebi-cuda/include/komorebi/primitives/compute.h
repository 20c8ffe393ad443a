// A GPU's primitives for tiles. `device-kernels/README.md` gives the contract.
//
// A tile is read in its buffer's own format, and the registers need no hand-over since the same
// threads compute and pack. So the start-up, the format switches and most inits have nothing to do.
#pragma once

#include "komorebi/api/compute.h"
#include "komorebi/cuda/matmul.h"
#include "komorebi/cuda/reduce.h"

namespace km::cuda {

/// This warp's face of a tile whose row `row`, first column or first element is repeated.
template <BroadcastType part>
KM_INLINE Face load_repeated(const Tile& tile, uint32_t row = 0) {
    constexpr bool one_row = part == BroadcastType::ROW || part == BroadcastType::SCALAR;
    constexpr bool one_column = part == BroadcastType::COL || part == BroadcastType::SCALAR;
    return gather(tile, [&](uint32_t down, uint32_t across) KM_LAMBDA {
        return Position{one_row ? (one_column ? 0 : row) : face_top() + down,
                        one_column ? 0 : face_left() + across};
    });
}

template <api::Operation kind>
KM_INLINE Face combine(const Face& a, const Face& b) {
    return face_of([&](uint32_t i) KM_LAMBDA {
        const float x = a.value[i], y = b.value[i];
        return kind == api::kAdd ? x + y : kind == api::kSub ? x - y : x * y;
    });
}

}  // namespace km::cuda

namespace km::target {

template <bool repeatable>
KM_INLINE void startup(uint32_t, uint32_t, uint32_t) {}
KM_INLINE void set_format(api::Unit, uint32_t, uint32_t) {}

template <api::Operation kind, auto...>
KM_INLINE void init_operation(uint32_t option, uint32_t = 0, uint32_t = 0) {
    if constexpr (kind == api::kMatmul) {
        cuda::set_mode(cuda::kTransposesRight, option & 1);
    } else if constexpr (kind == api::kCopy) {
        cuda::set_mode(cuda::kSwapsFaces, option & 1);
        cuda::set_mode(cuda::kTransposesFaces, option & 2);
    } else if constexpr (kind <= api::kMul) {
        cuda::set_mode(cuda::kAccumulates, option);
    }
}

KM_INLINE void set_packer(api::PackerSetting setting, uint32_t value) {
    if (setting == api::kAccumulate) {
        cuda::set_mode(cuda::kPackerAdds, value);
    } else if (setting == api::kMask || setting == api::kMaskOfInit) {
        const bool on = value != api::kNoMask;
        cuda::set_mode(cuda::kPacksOneRow, on && ReduceDim(value) != ReduceDim::REDUCE_ROW);
        cuda::set_mode(cuda::kPacksOneColumn, on && ReduceDim(value) != ReduceDim::REDUCE_COL);
    }
}

KM_INLINE void acquire_registers() {
    using namespace cuda;
    converge();
    unrolled<kRegisters>([](auto index) KM_LAMBDA { set_register<decltype(index)::value>({}); });
    set_thread_state<kWritten>(0);
}
KM_INLINE void commit_registers() {}
KM_INLINE void await_registers() {}
KM_INLINE void release_registers() {}

template <api::Operation kind, BroadcastType part = BroadcastType::NONE>
KM_INLINE void unpack_tile(uint32_t cb, uint32_t tile, uint32_t out) {
    using namespace cuda;
    if constexpr (kind == api::kRepeat) {
        set_register(out, load_repeated<part>(front_tile(cb, tile)));
    } else {
        const bool within = kind == api::kTranspose || is_on(kTransposesFaces);
        const bool swaps = kind == api::kCopy && is_on(kSwapsFaces) != within;
        const uint32_t top = swaps ? face_left() : face_top();
        const uint32_t left = swaps ? face_top() : face_left();
        set_register(out, load_face(front_tile(cb, tile), top, left, within));
    }
}

template <api::Operation kind, BroadcastType part>
KM_INLINE void binary_tiles(uint32_t cb0, uint32_t cb1, uint32_t tile0, uint32_t tile1,
                            uint32_t out, uint32_t row) {
    using namespace cuda;
    const Face a = load_face(front_tile(cb0, tile0));
    Face result = combine<kind>(a, load_repeated<part>(front_tile(cb1, tile1), row));
    if (kind == api::kMul || is_on(kAccumulates)) {
        result = combine<api::kAdd>(get_register(out), result);
    }
    set_register(out, result);
}

template <api::Operation kind, EltwiseBinaryReuseDestType reuse>
KM_INLINE void binary_with_register(uint32_t cb, uint32_t tile, uint32_t x) {
    using namespace cuda;
    constexpr bool first = reuse == EltwiseBinaryReuseDestType::DEST_TO_SRCA;
    const Face own = get_register(x), other = load_face(front_tile(cb, tile));
    set_register(x, first ? combine<kind>(own, other) : combine<kind>(other, own));
}

using cuda::matmul_block, cuda::reduce_tile;

template <bool at_tile>
KM_INLINE void pack_tile(uint32_t from, uint32_t cb, uint32_t tile) {
    using namespace cuda;
    if constexpr (!at_tile) {
        tile = warp_value(buffer(cb).packed);
        converge();
        set_warp_value(buffer(cb).packed, tile + 1);
    }
    const Tile to = tile_at(cb, back_address(cb), tile);
    const Face all = get_register(from);
    const bool one_row = is_on(kPacksOneRow), one_column = is_on(kPacksOneColumn);
    Face face = face_of([&](uint32_t i) KM_LAMBDA {
        const bool masked = (one_row && face_top() + row_of(i) != 0) ||
                            (one_column && face_left() + column_of(i) != 0);
        return masked ? 0.0f : all.value[i];
    });
    if (is_on(kPackerAdds)) {
        face = combine<api::kAdd>(face, load_face(to));
    }
    store_face(to, face);
}

}  // namespace km::target
