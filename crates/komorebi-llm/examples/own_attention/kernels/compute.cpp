// softmax(scale Q K') V. Every buffer is bf16, so no step changes a format.
#include "api/compute/bcast.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/binop_with_scalar.h"
#include "api/compute/eltwise_unary/exp.h"
#include "api/compute/matmul.h"
#include "api/compute/reduce.h"
#include "handlers.h"

/// Pushes an item of `pages` pages, and waits for it if it is compute's own. `body(tile)` leaves
/// each of its first `tiles` tiles in register 0.
template <class Body>
KM_INLINE void produce(uint32_t cb, uint32_t pages, uint32_t tiles, Body body) {
    cb_reserve_back(cb, pages);
    for (uint32_t tile = 0; tile < tiles; tile++) {
        tile_regs_acquire();
        body(tile);
        tile_regs_commit();
        tile_regs_wait();
        pack_tile(0, cb);
        tile_regs_release();
    }
    cb_push_back(cb, pages);
    if (cb != kY) {
        cb_wait_front(cb, pages);
    }
}

KM_INLINE void attend(const WindowedArgs& args) {
    const uint32_t width = args.width, tiles = window_tiles(args);
    produce(kScores, kWindow, tiles, [&](uint32_t tile) {
        if (tile + 1 == tiles) {
            copy_init(kMask);
            copy_tile(kMask, 0, 0);
        }
        cb_wait_front(kKeys, width);
        matmul_init(kQueries, kKeys, /*transpose*/ true);
        for (uint32_t part = 0; part < width; part++) {
            matmul_tiles(kQueries, kKeys, part, part, 0);
        }
        cb_pop_front(kKeys, width);
        binop_with_scalar_tile_init();
        mul_unary_tile(0, args.scale);
    });

    reduce_init<PoolType::MAX, ReduceDim::REDUCE_ROW>(kScores, kOnes, kColumn);
    produce(kColumn, 1, 1, [&](uint32_t) {
        for (uint32_t tile = 0; tile < tiles; tile++) {
            reduce_tile<PoolType::MAX, ReduceDim::REDUCE_ROW>(kScores, kOnes, tile, 0, 0);
        }
    });
    reduce_uninit();

    sub_bcast_cols_init(kScores, kColumn);
    exp_tile_init();
    produce(kWeights, kWindow, tiles, [](uint32_t tile) {
        sub_tiles_bcast_cols(kScores, kColumn, tile, 0, 0);
        exp_tile(0);
    });

    // A product with ones fills each row of register 1 with the sum of its weights.
    cb_wait_front(kValues, kWindow * width);
    produce(kY, width, width, [&](uint32_t part) {
        matmul_init(kWeights, kValues);
        for (uint32_t tile = 0; tile < tiles; tile++) {
            matmul_tiles(kWeights, kValues, tile, tile * width + part, 0);
            matmul_tiles(kWeights, kOnes, tile, 0, 1);
        }
        div_binary_tile_init();
        div_binary_tile(0, 1, 0);
    });
    cb_pop_front(kValues, kWindow * width);
    cb_pop_front(kWeights, kWindow);
    cb_pop_front(kColumn, 1);
    cb_pop_front(kScores, kWindow);
}

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup<SrcOrder::Reverse>(kQueries, kKeys, kY);
    compute.run([&](const km_command_t& command) {
        const auto args = compute.arguments<WindowedArgs>(command);
        if (compute.wait_front(kQueries, args.width) && compute.wait_front(kMask, 1) &&
            compute.wait_front(kOnes, 1)) {
            attend(args);
            cb_pop_front(kQueries, args.width);
            cb_pop_front(kMask, 1);
            cb_pop_front(kOnes, 1);
        }
    });
}
