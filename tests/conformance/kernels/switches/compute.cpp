#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/pack.h"
#include "api/compute/reg_api.h"
#include "api/compute/tile_move_copy.h"
#include "handlers.h"

static void add(uint32_t cb, uint32_t tile, bool first) {
    copy_init(cb);
    copy_tile(cb, tile, first ? 0 : 1);
    if (!first) {
        add_binary_tile_init();
        add_binary_tile(0, 1, 0);
    }
}

static bool sum(const km::Compute& compute, const km_command_t& command) {
    for (uint32_t block = 0; block < command.a1; block++) {
        if (!km::broadcast_receive(compute, kBlocks, 1)) {
            return false;
        }
        add(kBlocks, 0, block == 0);
        km::broadcast_done(kBlocks, 1);
    }
    return km::broadcast_end(compute, kBlocks, 1, kWindow, command.a1) &&
           km::reduce(compute, kTheirs, km::group_of(command, compute.me()), kForm,
                      [](uint32_t slot) { add(kTheirs.cb, slot, false); });
}

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup(kBlocks, kSum);
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerTotal) {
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
