// Starts from this rank's tile, and adds each one that arrives.
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/pack.h"
#include "api/compute/reg_api.h"
#include "api/compute/tile_move_copy.h"
#include "handlers.h"

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup(kMine, kSum);
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerReduce || !compute.wait_front(kMine, 1)) {
            return;
        }
        tile_regs_acquire();
        copy_init(kMine);
        copy_tile(kMine, 0, 0);
        cb_pop_front(kMine, 1);

        const auto add = [](uint32_t slot) {
            copy_init(kTheirs.cb);
            copy_tile(kTheirs.cb, km::slot_page(kTheirs, slot), 1);
            add_binary_tile_init();
            add_binary_tile(0, 1, 0);
        };
        const km::Group group = km::group_of(command, compute.me());
        const bool reduced = km::reduce(compute, kTheirs, group, command.a2, add);
        tile_regs_commit();

        tile_regs_wait();
        if (reduced && compute.reserve_back(kSum, 1)) {
            pack_tile(0, kSum);
            cb_push_back(kSum, 1);
        }
        tile_regs_release();
    });
}
