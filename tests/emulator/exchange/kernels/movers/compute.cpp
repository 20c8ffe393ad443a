#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/pack.h"
#include "api/compute/reg_api.h"
#include "api/compute/tile_move_copy.h"
#include "handlers.h"

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup(kIn.mover_a, kOut.mover_a);
    compute.run([&](const km_command_t& command) {
        const km::Pattern pattern = km::Pattern::of(command.a2);
        const km::Walk walk = walk_of(command);
        const uint32_t blocks =
            km::handler(command) == kHandlerThrough ? walk.blocks * command.a3 : 0;
        for (uint32_t block = 0; block < blocks; block++) {
            const uint32_t in = km::block_half(kIn, pattern, block);
            const uint32_t out = km::block_half(kOut, pattern, block);
            if (!compute.wait_front(in, walk.tiles_per_block) ||
                !compute.reserve_back(out, walk.tiles_per_block)) {
                return;
            }
            for (uint32_t tile = 0; tile < walk.tiles_per_block; tile++) {
                tile_regs_acquire();
                copy_init(in);
                copy_tile(in, tile, 0);
                tile_regs_commit();
                tile_regs_wait();
                pack_tile(0, out);
                tile_regs_release();
            }
            cb_push_back(out, walk.tiles_per_block);
            cb_pop_front(in, walk.tiles_per_block);
        }
    });
}
