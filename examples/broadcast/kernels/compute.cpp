// Adds up the blocks as they come, on the sender too.
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/pack.h"
#include "api/compute/reg_api.h"
#include "api/compute/tile_move_copy.h"
#include "handlers.h"

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup(kBlocks, kSum);
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerBroadcast) {
            return;
        }
        tile_regs_acquire();
        uint32_t block = 0;
        for (; block < command.a1 && km::broadcast_receive(compute, kBlocks, 1); block++) {
            copy_init(kBlocks);
            copy_tile(kBlocks, 0, block == 0 ? 0 : 1);
            km::broadcast_done(kBlocks, 1);
            if (block > 0) {
                add_binary_tile_init();
                add_binary_tile(0, 1, 0);
            }
        }
        const bool whole =
            block == command.a1 && km::broadcast_end(compute, kBlocks, 1, kWindow, block);
        tile_regs_commit();

        tile_regs_wait();
        if (whole && compute.reserve_back(kSum, 1)) {
            pack_tile(0, kSum);
            cb_push_back(kSum, 1);
        }
        tile_regs_release();
    });
}
