// Tile products on the matrix unit. Each is added to its register.
#pragma once

#include "api/compute/common.h"

namespace ckernel {

/// With `transpose`, each right tile is transposed first.
KM_INLINE void matmul_init(uint32_t /*left*/, uint32_t /*right*/, uint32_t transpose = 0) {
    KM_CALL(configure, km::emulator::kMatmul, transpose != 0);
}

KM_INLINE void matmul_block_init(uint32_t left, uint32_t right, uint32_t transpose = 0,
                                 uint32_t /*columns*/ = 1, uint32_t /*rows*/ = 1,
                                 uint32_t /*depth*/ = 1) {
    matmul_init(left, right, transpose);
}

/// One step along k of a block of `rows` x `columns` tiles: register `to + r * columns + c` gets
/// left tile `left_tile + r * depth` times right tile `right_tile + c`.
KM_INLINE void matmul_block(uint32_t left, uint32_t right, uint32_t left_tile, uint32_t right_tile,
                            uint32_t to, uint32_t /*transpose*/, uint32_t columns, uint32_t rows,
                            uint32_t depth) {
    using km::emulator::tile;
    const uint64_t block = uint64_t{depth} << 32 | (rows & 0xFFFF) << 16 | (columns & 0xFFFF);
    KM_CALL(matmul_block, tile(left, left_tile), tile(right, right_tile), to, block);
}

KM_INLINE void matmul_tiles(uint32_t left, uint32_t right, uint32_t left_tile, uint32_t right_tile,
                            uint32_t to) {
    matmul_block(left, right, left_tile, right_tile, to, 0, 1, 1, 1);
}

// The older names. Those without `_short` are a start-up too.

KM_INLINE void mm_init_short(uint32_t left, uint32_t right, uint32_t transpose = 0) {
    matmul_init(left, right, transpose);
}

KM_INLINE void mm_init(uint32_t left, uint32_t right, uint32_t out, uint32_t transpose = 0) {
    compute_kernel_hw_startup<SrcOrder::Reverse>(left, right, out);
    matmul_init(left, right, transpose);
}

KM_INLINE void mm_block_init_short(uint32_t left, uint32_t right, uint32_t transpose = 0,
                                   uint32_t = 1, uint32_t = 1, uint32_t = 1) {
    matmul_init(left, right, transpose);
}

KM_INLINE void mm_block_init(uint32_t left, uint32_t right, uint32_t out, uint32_t transpose = 0,
                             uint32_t = 1, uint32_t = 1, uint32_t = 1) {
    mm_init(left, right, out, transpose);
}

}  // namespace ckernel
