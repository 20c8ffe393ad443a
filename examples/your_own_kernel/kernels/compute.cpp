// Keeps a running sum in register 0: first of this core's tiles, then of other cores' sums.
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/fill.h"
#include "api/compute/pack.h"
#include "api/compute/reg_api.h"
#include "api/compute/tile_move_copy.h"
#include "handlers.h"

constexpr uint32_t kTotal = 0, kNext = 1;  // registers

// Takes in the tile at the front of this core's own buffer.
static void add_my_tile() {
    copy_init(kMine);
    copy_tile(kMine, 0, kNext);
    mul_binary_tile_init();
    mul_binary_tile(kNext, kNext, kNext);
    add_binary_tile_init();
    add_binary_tile(kTotal, kNext, kTotal);
}

// Takes in the sum that another core has sent.
static void add_their_sum(uint32_t slot) {
    copy_init(kTheirs.cb);
    copy_tile(kTheirs.cb, km::slot_page(kTheirs, slot), kNext);
    add_binary_tile_init();
    add_binary_tile(kTotal, kNext, kTotal);
}

// False if a wait gave up.
static bool sum(const km::Compute& compute, const km_command_t& command) {
    const auto args = compute.arguments<SumArgs>(command);
    const km::Group group = km::group_of(command, compute.me());
    const km::Partition share = km::partition(args.tiles, group.rank, group.size);
    fill_tile_init();
    fill_tile(kTotal, 0.0f);
    for (uint32_t index = 0; index < share.len; index++) {
        if (!compute.wait_front(kMine, 1)) {
            return false;
        }
        add_my_tile();
        cb_pop_front(kMine, 1);
    }
    return km::reduce(compute, kTheirs, group, km::kReduceTree, add_their_sum);
}

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup(kMine, kSum);
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerSum) {
            return;
        }
        tile_regs_acquire();
        const bool summed = sum(compute, command);
        tile_regs_commit();

        tile_regs_wait();
        if (summed && compute.reserve_back(kSum, 1)) {
            pack_tile(kTotal, kSum);
            cb_push_back(kSum, 1);
        }
        tile_regs_release();
    });
}
