// Keeps a running sum in register 0: first of this core's tiles, then of other cores' sums.
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/fill.h"
#include "api/compute/pack.h"
#include "api/compute/reg_api.h"
#include "api/compute/tile_move_copy.h"
#include "handlers.h"

static void add_to_sum(uint32_t cb, uint32_t tile) {
    copy_init(cb);
    copy_tile(cb, tile, 1);
    add_binary_tile_init();
    add_binary_tile(0, 1, 0);
}

// False if a wait gave up.
static bool sum(const km::Compute& compute, const km_command_t& command) {
    const km::Group group = km::group_of(command, compute.me());
    fill_tile_init();
    fill_tile(0, 0.0f);
    for (uint32_t left = km::partition(command.a5, group.rank, group.size).len; left > 0; left--) {
        if (!compute.wait_front(kMine, 1)) {
            return false;
        }
        add_to_sum(kMine, 0);
        cb_pop_front(kMine, 1);
    }
    return km::reduce(compute, kTheirs, group, command.a4,
                      [](uint32_t slot) { add_to_sum(kTheirs.cb, slot); });
}

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup(kMine, kSum);
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerSumTiles) {
            return;
        }
        tile_regs_acquire();
        const bool summed = sum(compute, command);
        tile_regs_commit();

        tile_regs_wait();
        if (summed && compute.reserve_back(kSum, 1)) {
            pack_tile(0, kSum);
            cb_push_back(kSum, 1);
        }
        tile_regs_release();
    });
}
