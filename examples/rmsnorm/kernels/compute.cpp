// gain x / sqrt(mean x^2 + epsilon), along each row.
#include "api/compute/bcast.h"
#include "api/compute/eltwise_binary.h"
#include "api/compute/eltwise_unary/binop_with_scalar.h"
#include "api/compute/eltwise_unary/rsqrt.h"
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

static bool normalise(const km::Compute& compute, uint32_t inverse_length, uint32_t epsilon) {
    if (!compute.wait_front(kInput, kWidth)) {
        return false;
    }
    mul_init(kInput, kInput);
    produce(compute, kSteps, kWidth,
            [](uint32_t tile) { mul_tiles(kInput, kInput, tile, tile, 0); });

    if (!compute.wait_front(kSteps, kWidth)) {
        return false;
    }
    reduce_init<PoolType::SUM, ReduceDim::REDUCE_ROW>(kSteps, kOnes, kColumn);
    produce(compute, kColumn, 1, [&](uint32_t) {
        for (uint32_t tile = 0; tile < kWidth; tile++) {
            reduce_tile<PoolType::SUM, ReduceDim::REDUCE_ROW>(kSteps, kOnes, tile, 0, 0);
        }
        binop_with_scalar_tile_init();
        mul_unary_tile(0, inverse_length);
        add_unary_tile(0, epsilon);
        rsqrt_tile_init();
        rsqrt_tile(0);
    });
    reduce_uninit();
    cb_pop_front(kSteps, kWidth);

    if (!compute.wait_front(kColumn, 1)) {
        return false;
    }
    mul_bcast_cols_init(kInput, kColumn);
    produce(compute, kSteps, kWidth,
            [](uint32_t tile) { mul_tiles_bcast_cols(kInput, kColumn, tile, 0, 0); });
    cb_pop_front(kInput, kWidth);
    cb_pop_front(kColumn, 1);

    if (!compute.wait_front(kSteps, kWidth)) {
        return false;
    }
    mul_bcast_rows_init(kSteps, kGains);
    produce(compute, kOutput, kWidth,
            [](uint32_t tile) { mul_tiles_bcast_rows(kSteps, kGains, tile, tile, 0); });
    cb_pop_front(kSteps, kWidth);
    return true;
}

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup(kInput, kOnes, kOutput);
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerRmsnorm || !compute.wait_front(kOnes, 1) ||
            !compute.wait_front(kGains, kWidth)) {
            return;
        }
        const km::Group group = km::group_of(command, compute.me());
        for (uint32_t left = km::partition(command.a3, group.rank, group.size).len; left > 0;
             left--) {
            if (!normalise(compute, command.a5, command.a6)) {
                return;
            }
        }
        cb_pop_front(kOnes, 1);
        cb_pop_front(kGains, kWidth);
    });
}
