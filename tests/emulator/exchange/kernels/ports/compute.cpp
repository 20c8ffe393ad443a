#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/fill.h"
#include "api/compute/pack.h"
#include "api/compute/reg_api.h"
#include "api/compute/tile_move_copy.h"
#include "handlers.h"

void add(uint32_t cb, uint32_t tile) {
    copy_init(cb);
    copy_tile(cb, tile, 1);
    add_binary_tile_init();
    add_binary_tile(0, 1, 0);
}

void sum(km::Compute& compute, const km_command_t& command) {
    tile_regs_acquire();
    fill_tile_init();
    fill_tile(0, 0.0f);
    uint32_t left = share(command, compute.me()).len;
    for (; left > 0 && compute.wait_front(kMine, 1); left--) {
        add(kMine, 0);
        cb_pop_front(kMine, 1);
    }
    const bool whole =
        left == 0 && km::reduce(compute, kTheirs, digit(command, compute.me()), command.a3,
                                [](uint32_t slot) { add(kTheirs.cb, slot); });
    tile_regs_commit();
    tile_regs_wait();
    if (whole && compute.reserve_back(kTotal, 1)) {
        pack_tile(0, kTotal);
        cb_push_back(kTotal, 1);
    }
    tile_regs_release();
}

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup(kMine, kTotal);
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerSum) {
            sum(compute, command);
        } else if (km::handler(command) == kHandlerSend && command.a6 &&
                   compute.me() == km::first(command) && km::take(compute, kWords)) {
            spin(command.a3);
            km::untake(kWords);
        }
    });
}
