#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/fill.h"
#include "api/compute/pack.h"
#include "api/compute/reg_api.h"
#include "api/compute/tile_move_copy.h"
#include "handlers.h"

// Its arguments: whether it takes part, turns to spin for a block, and each broadcast's pages and
// window.
bool add_blocks(km::Compute& compute, const km_command_t& command) {
    for (uint32_t block = 0; block < command.a2; block++) {
        for (uint32_t cb = 0; cb < 2; cb++) {
            const uint32_t pages = compute.arg(2 + 2 * cb);
            if (!km::broadcast_receive(compute, cb, pages)) {
                return false;
            }
            spin(compute.arg(1));
            for (uint32_t page = 0; page < pages; page++) {
                copy_init(cb);
                copy_tile(cb, page, 2);
                fill_tile_init();
                fill_tile(3, static_cast<float>(block * pages + page + 1));
                mul_binary_tile_init();
                mul_binary_tile(2, 3, 2);
                add_binary_tile_init();
                add_binary_tile(cb, 2, cb);
            }
            if (command.a3 != kNoPop) {
                km::broadcast_done(cb, pages);
            }
        }
    }
    return command.a3 == kNoPop || command.a3 == kNoEnd ||
           (km::broadcast_end(compute, 1, compute.arg(4), compute.arg(5), command.a2) &&
            km::broadcast_end(compute, 0, compute.arg(2), compute.arg(3), command.a2));
}

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup(0, kSums);
    compute.run([&](const km_command_t& command) {
        tile_regs_acquire();
        fill_tile_init();
        fill_tile(0, 0.0f);
        fill_tile(1, 0.0f);
        const bool whole = !compute.arg(0) || add_blocks(compute, command);
        tile_regs_commit();
        tile_regs_wait();
        if (whole && compute.reserve_back(kSums, 2)) {
            pack_tile(0, kSums);
            pack_tile(1, kSums);
            cb_push_back(kSums, 2);
        }
        tile_regs_release();
    });
}
