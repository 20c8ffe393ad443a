#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/tile_move_copy.h"
#include "handlers.h"
#include "komorebi/device/km_port.hpp"

void kernel_main() {
    km::Compute compute;
    compute_kernel_hw_startup(kOwn, kOutput);
    const km::Arrival arrival = {kArrival, kArrivalPages};
    const auto add = [&](uint32_t slot) {
        copy_init(kArrival);
        copy_tile(kArrival, km::slot_page(arrival, slot), 0);
        add_binary_tile_init();
        add_binary_tile(0, 1, 1);
    };
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerSum || !compute.wait_front(kOwn, 1)) {
            return;
        }
        tile_regs_acquire();
        copy_init(kOwn);
        copy_tile(kOwn, 0, 1);
        cb_pop_front(kOwn, 1);
        const km::Group group = km::group_of(command, compute.me());
        const bool added = km::reduce(compute, arrival, group, command.a2, add);
        tile_regs_commit();
        tile_regs_wait();
        if (added && compute.reserve_back(kOutput, 1)) {
            pack_tile(1, kOutput);
            cb_push_back(kOutput, 1);
        }
        tile_regs_release();
    });
}
