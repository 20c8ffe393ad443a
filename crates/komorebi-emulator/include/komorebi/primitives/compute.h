// The emulator's primitives for the matrix unit and the packer. See `device-kernels/README.md`.
#pragma once

#include "komorebi/api/compute.h"
#include "komorebi/emulator/processors.h"
#include "komorebi/emulator/unpacker_facts.h"

#define UCK_CHLKC_UNPACK
#define UCK_CHLKC_MATH
#define UCK_CHLKC_PACK

#define MATH_FIDELITY static_cast<MathFidelity>(km_program_facts[64])

namespace km::target {

/// The worker's `Operation`: a kind, and two bytes of detail.
template <api::Operation kind, auto first = 0, auto second = 0>
constexpr uint32_t kOperation = kind | uint32_t(first) << 8 | uint32_t(second) << 16;

/// A tile of a buffer, as the worker takes it.
KM_INLINE uint64_t tile_of(uint32_t cb, uint32_t tile) { return uint64_t{tile} << 32 | cb; }

template <bool repeatable>
KM_INLINE void startup(uint32_t a, uint32_t b, uint32_t out_cb) {
    repeatable ? KM_CALL(start_again, a, b, out_cb) : KM_CALL(startup, a, b, out_cb);
}
KM_INLINE void set_format(api::Unit unit, uint32_t old, uint32_t cb) {
    KM_CALL(reformat, unit, old, cb);
}
template <api::Operation kind, auto... details>
KM_INLINE void init_operation(uint32_t option, uint8_t cb0 = 0xFF, uint8_t cb1 = 0xFF) {
    const uint32_t buffers = uint32_t{cb1} << 8 | cb0;
    KM_CALL(configure, (kOperation<kind, details...>), buffers << 16 | (option & 0xFFFF));
}
KM_INLINE void set_packer(api::PackerSetting setting, uint32_t value) {
    KM_CALL(configure_packer, setting, value);
}

KM_INLINE void set_column_stride(uint32_t tiles) { KM_CALL(matmul_stride, tiles); }
KM_INLINE uint32_t swap_fidelity(uint32_t phases) { return KM_CALL(swap_fidelity, phases); }
KM_INLINE uint32_t thread_semaphore(api::SemaphoreAction action, uint32_t index,
                                    uint32_t value = 0) {
    return KM_CALL(thread_semaphore, action, index, value);
}

KM_INLINE void acquire_registers() { KM_CALL(registers_acquire); }
KM_INLINE void commit_registers() { KM_CALL(registers_commit); }
KM_INLINE void await_registers() { KM_CALL(registers_wait); }
KM_INLINE void release_registers() { KM_CALL(registers_release); }

template <api::Operation kind, BroadcastType part = BroadcastType::NONE>
KM_INLINE void unpack_tile(uint32_t cb, uint32_t tile, uint32_t out) {
    KM_CALL(copy_tile, (kOperation<kind, part>), tile_of(cb, tile), out);
}
KM_INLINE void transpose_register(uint32_t x, bool whole) { KM_CALL(transpose_register, x, whole); }
template <api::Operation kind, BroadcastType part>
KM_INLINE void binary_tiles(uint32_t cb0, uint32_t cb1, uint32_t tile0, uint32_t tile1,
                            uint32_t out, uint32_t row) {
    KM_CALL(binary_tiles, (kOperation<kind, part>), tile_of(cb0, tile0), tile_of(cb1, tile1), out,
            row);
}
template <api::Operation kind, EltwiseBinaryReuseDestType reuse>
KM_INLINE void binary_with_register(uint32_t cb, uint32_t tile, uint32_t x) {
    KM_CALL(reuse_tile, (kOperation<kind, 0, reuse>), tile_of(cb, tile), x);
}
KM_INLINE void matmul_block(uint32_t left, uint32_t right, uint32_t left_tile, uint32_t right_tile,
                            uint32_t out, uint32_t columns, uint32_t rows, uint32_t depth,
                            bool transposes) {
    const uint64_t block = uint64_t{depth} << 32 | uint32_t{transposes} << 31 |
                           (rows & 0x7FFF) << 16 | (columns & 0xFFFF);
    KM_CALL(matmul_block, tile_of(left, left_tile), tile_of(right, right_tile), out, block);
}
template <PoolType pool, ReduceDim dim>
KM_INLINE void reduce_tile(uint32_t cb, uint32_t scaler, uint32_t tile, uint32_t scaler_tile,
                           uint32_t out) {
    KM_CALL(reduce_tile, (kOperation<api::kReduce, pool, dim>), tile_of(cb, tile),
            tile_of(scaler, scaler_tile), out);
}

template <bool at_tile>
KM_INLINE void pack_tile(uint32_t from, uint32_t cb, uint32_t tile) {
    KM_CALL(pack_tile, from, cb, tile, at_tile);
}
KM_INLINE void tilize_tile(uint32_t cb, uint32_t tile, uint32_t out_cb, uint32_t out_tile) {
    KM_CALL(tilize_tile, cb, tile);
    KM_CALL(pack_tile, 0, out_cb, out_tile, /*tilized*/ 2);
}
KM_INLINE void untilize_tile(uint32_t from, uint32_t cb, uint32_t tile, uint32_t width) {
    KM_CALL(pack_rows, from, cb, tile, width);
}

}  // namespace km::target
