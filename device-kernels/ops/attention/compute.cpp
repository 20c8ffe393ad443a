// Makes a state of each chunk, and merges the states. Rows never mix, so those that are padding
// may hold anything.
#include "api/compute/binary_max_min.h"
#include "api/compute/eltwise_unary/exp.h"
#include "api/compute/eltwise_unary/recip.h"
#include "api/compute/reduce.h"
#include "common/registers.hpp"
#include "share.hpp"

using ops::kOnes, ops::kSpare;

/// The faces that hold queries. The costly functions skip the others.
KM_INLINE VectorMode faces_of(const AttentionArgs& p) {
    return p.batch || p.group > 16 ? VectorMode::RC : VectorMode::R;
}

/// Puts the element-wise maximum of the first `count` registers in the spare one.
OPS_STEP void find_largest(const AttentionArgs& p, uint32_t count) {
    binary_max_tile_init();
    binary_max_tile(0, count - 1, kSpare);
    for (uint32_t tile = 1; tile + 1 < count; tile++) {
        binary_max_tile(kSpare, tile, kSpare, faces_of(p));
    }
}

/// Replaces each of the first `count` registers by exp(itself - the spare one).
OPS_STEP void exponentiate(const AttentionArgs& p, uint32_t count) {
    sub_binary_tile_init();
    for (uint32_t tile = 0; tile < count; tile++) {
        sub_binary_tile(tile, kSpare, tile);
    }
    exp_tile_init();
    for (uint32_t tile = 0; tile < count; tile++) {
        exp_tile(tile, faces_of(p));
    }
}

/// Fills kScores with scale * (Q K' + the mask), and kColumn with each row's largest.
KM_INLINE void score(const AttentionArgs& p, uint32_t tiles, bool masked) {
    tile_regs_acquire();
    if (masked) {
        ops::load(kMask, 0, tiles - 1);
        cb_pop_front(kMask, 1);
    }
    ops::start_matmuls(kQueries, kKeys, tiles, true);
    for (uint32_t part = 0; part < p.width; part++) {
        matmul_block(kQueries, kKeys, part, part * tiles, 0, true, tiles, 1, 1);
    }
    cb_pop_front(kKeys, p.chunk * p.width);
    binop_with_scalar_tile_init();
    for (uint32_t tile = 0; tile < tiles; tile++) {
        mul_unary_tile(tile, ops::bits_of(p.scale));
    }
    find_largest(p, tiles);
    ops::hand_over();
    ops::keep(kSpare, 1, kLargest);
    ops::keep(0, tiles, kScores, p.chunk);
    tile_regs_release();

    // The matrix unit keeps only 11 bits of m. Any m within about 80 of the largest score would
    // serve, so that does no harm below 2^17.
    cb_wait_front(kLargest, 1);
    tile_regs_acquire();
    reconfig_data_format(kLargest, kOnes);
    reduce_init<PoolType::MAX, ReduceDim::REDUCE_ROW>(kLargest, kOnes, kColumn);
    reduce_tile<PoolType::MAX, ReduceDim::REDUCE_ROW>(kLargest, kOnes, 0, 0, 0);
    cb_pop_front(kLargest, 1);
    ops::hand_over();
    ops::keep(0, 1, kColumn);
    tile_regs_release();
    reduce_uninit();
}

/// Turns the scores into weights, and pushes the chunk's state to buffer `to`.
KM_INLINE void weigh_values(const AttentionArgs& p, uint32_t tiles, uint32_t to) {
    cb_wait_front(kColumn, 1);
    cb_wait_front(kScores, p.chunk);
    cb_reserve_back(to, state_pages(p));
    tile_regs_acquire();
    ops::spread_row_sums(kColumn, kSpare);
    ops::load(kScores, 0, 0, tiles);
    cb_pop_front(kColumn, 1);
    cb_pop_front(kScores, p.chunk);
    exponentiate(p, tiles);
    ops::hand_over();
    ops::keep(0, tiles, kWeights, p.chunk);
    ops::pack(kSpare, 1, to, kMaximumPage);
    tile_regs_release();

    cb_wait_front(kWeights, p.chunk);
    for (uint32_t first = 0; first < p.width; first += kSpare) {
        const uint32_t columns = ops::smaller(kSpare, p.width - first);
        tile_regs_acquire();
        ops::start_matmuls(kWeights, kValues, columns);
        for (uint32_t tile = 0; tile < tiles; tile++) {
            matmul_block(kWeights, kValues, tile, tile * p.width + first, 0, false, columns, 1, 1);
        }
        if (first == 0) {
            ops::start_matmuls(kWeights, kOnes, 1);
            for (uint32_t tile = 0; tile < tiles; tile++) {
                matmul_block(kWeights, kOnes, tile, 0, kSpare, false, 1, 1, 1);
            }
        }
        ops::hand_over();
        ops::pack(kSpare, first == 0, to, kSumPage);
        ops::pack(0, columns, to, kValuePages + first);
        tile_regs_release();
    }
    cb_pop_front(kWeights, p.chunk);
    cb_pop_front(kValues, p.chunk * p.width);
    cb_push_back(to, state_pages(p));
}

/// Replaces the state by its merger with the one at page `other` of buffer `cb`.
OPS_STEP void merge(const AttentionArgs& p, uint32_t cb, uint32_t other) {
    const uint32_t pages = state_pages(p);
    cb_wait_front(kState, pages);
    cb_reserve_back(kState, pages);
    tile_regs_acquire();
    ops::load(kState, kMaximumPage, 0);
    ops::load(cb, other + kMaximumPage, 1);
    find_largest(p, 2);
    exponentiate(p, 2);
    ops::hand_over();
    ops::keep(0, 2, kFactors, 2);
    ops::pack(kSpare, 1, kState, kMaximumPage);
    tile_regs_release();

    constexpr uint32_t kAtOnce = 3, kFactor = 2 * kAtOnce;
    cb_wait_front(kFactors, 2);
    for (uint32_t page = kSumPage; page < pages; page += kAtOnce) {
        const uint32_t count = ops::smaller(kAtOnce, pages - page);
        tile_regs_acquire();
        ops::load(kState, page, 0, count);
        ops::load(cb, other + page, kAtOnce, count);
        ops::load(kFactors, 0, kFactor, 2);
        ops::multiply(0, count, kFactor);
        ops::multiply(kAtOnce, count, kFactor + 1);
        add_binary_tile_init();
        for (uint32_t tile = 0; tile < count; tile++) {
            add_binary_tile(tile, kAtOnce + tile, tile);
        }
        ops::hand_over();
        ops::pack(0, count, kState, page);
        tile_regs_release();
    }
    cb_pop_front(kFactors, 2);
    cb_push_back(kState, pages);
    cb_pop_front(kState, pages);
}

/// Hands the writer the result if this core leads, and otherwise the whole state.
KM_INLINE void finish(const km::Compute& compute, const AttentionArgs& p, bool leads) {
    const uint32_t skipped = leads ? kValuePages : 0, pages = state_pages(p) - skipped;
    const uint32_t cb = leads ? kY : kSent;
    cb_wait_front(kState, state_pages(p));
    const bool room = compute.reserve_back(cb, pages);
    for (uint32_t first = 0; first < pages; first += kSpare) {
        const uint32_t count = ops::smaller(kSpare, pages - first);
        tile_regs_acquire();
        ops::load(kState, skipped + first, 0, count);
        if (leads) {
            ops::load(kState, kSumPage, kSpare);
            recip_tile_init();
            recip_tile(kSpare, faces_of(p));
            ops::multiply(0, count, kSpare);
        }
        ops::hand_over();
        ops::pack(0, room ? count : 0, cb, first);
        tile_regs_release();
    }
    if (room) {
        cb_push_back(cb, pages);
    }
    cb_pop_front(kState, state_pages(p));
}

KM_INLINE bool attend(const km::Compute& compute, const AttentionArgs& p, const Share& share) {
    const auto add_chunk = [&](km::Partition chunk) KM_LAMBDA {
        const bool first = chunk.start == share.key_tiles.start, masked = share.is_masked(chunk);
        if (!compute.wait_front(kKeys, p.chunk * p.width) ||
            (masked && !compute.wait_front(kMask, 1))) {
            return false;
        }
        score(p, chunk.len, masked);
        if (!compute.wait_front(kValues, p.chunk * p.width)) {
            return false;
        }
        weigh_values(p, chunk.len, first ? kState : kChunkState);
        if (!first) {
            cb_wait_front(kChunkState, state_pages(p));
            merge(p, kChunkState, 0);
            cb_pop_front(kChunkState, state_pages(p));
        }
        return true;
    };
    const auto add_arrival = [&](uint32_t slot) KM_LAMBDA {
        merge(p, kArrivals, km::slot_page(arrivals_of(p), slot));
    };
    if (!compute.wait_front(kQueries, p.width) || !share.for_chunks(p, add_chunk) ||
        !km::reduce(compute, arrivals_of(p), share.ranks, km::kReduceTree, add_arrival)) {
        return false;
    }
    cb_pop_front(kQueries, p.width);
    finish(compute, p, share.ranks.rank == 0);
    return true;
}

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup<SrcOrder::Reverse>(kQueries, kKeys, kY);
    compute.run([&](const km_command_t& command) KM_LAMBDA {
        if (km::handler(command) != kHandlerAttention) {
            return;
        }
        const auto p = compute.arguments<AttentionArgs>(command);
        const Share share(p, command, compute.me());
        cb_wait_front(kOnes, 1);
        for (uint32_t left = share.blocks.len; left > 0 && attend(compute, p, share); left--) {
        }
    });
}
