// exp(x - max x) / sum exp(x - max x), along each row. Taking the maximum off keeps exp finite.
#include "api/compute/bcast.h"
#include "api/compute/eltwise_unary/exp.h"
#include "api/compute/eltwise_unary/recip.h"
#include "api/compute/reduce.h"
#include "handlers.h"

// Makes `tiles` tiles of buffer `cb`. `body(tile)` leaves each in register 0.
template <class Body>
static void produce(const km::Compute& compute, uint32_t cb, uint32_t tiles, Body body) {
    for (uint32_t tile = 0; tile < tiles; tile++) {
        tile_regs_acquire();
        body(tile);
        tile_regs_commit();
        tile_regs_wait();
        if (compute.reserve_back(cb, 1)) {
            pack_tile(0, cb);
            cb_push_back(cb, 1);
        }
        tile_regs_release();
    }
}

// Reduces each row of buffer `cb` into the first column of a register, and then calls `finish`.
template <PoolType pool, class Finish>
static bool reduce_rows(const km::Compute& compute, uint32_t cb, Finish finish) {
    if (!compute.wait_front(cb, kWidth)) {
        return false;
    }
    reduce_init<pool, ReduceDim::REDUCE_ROW>(cb, kOnes, kColumn);
    produce(compute, kColumn, 1, [&](uint32_t) {
        for (uint32_t tile = 0; tile < kWidth; tile++) {
            reduce_tile<pool, ReduceDim::REDUCE_ROW>(cb, kOnes, tile, 0, 0);
        }
        finish();
    });
    reduce_uninit();
    return compute.wait_front(kColumn, 1);
}

static bool softmax(const km::Compute& compute) {
    if (!reduce_rows<PoolType::MAX>(compute, kInput, [] {})) {
        return false;
    }
    sub_bcast_cols_init(kInput, kColumn);
    exp_tile_init();
    produce(compute, kPowers, kWidth, [](uint32_t tile) {
        sub_tiles_bcast_cols(kInput, kColumn, tile, 0, 0);
        exp_tile(0);
    });
    cb_pop_front(kInput, kWidth);
    cb_pop_front(kColumn, 1);

    const auto invert = [] {
        recip_tile_init();
        recip_tile(0);
    };
    if (!reduce_rows<PoolType::SUM>(compute, kPowers, invert)) {
        return false;
    }
    mul_bcast_cols_init(kPowers, kColumn);
    produce(compute, kOutput, kWidth,
            [](uint32_t tile) { mul_tiles_bcast_cols(kPowers, kColumn, tile, 0, 0); });
    cb_pop_front(kPowers, kWidth);
    cb_pop_front(kColumn, 1);
    return true;
}

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup(kInput, kOnes, kOutput);
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerSoftmax || !compute.wait_front(kOnes, 1)) {
            return;
        }
        const km::Group group = km::group_of(command, compute.me());
        for (uint32_t left = km::partition(command.a3, group.rank, group.size).len; left > 0;
             left--) {
            if (!softmax(compute)) {
                return;
            }
        }
        cb_pop_front(kOnes, 1);
    });
}
