// Adds this core's shard of A, for which it does not wait, and its tiles of B.
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary.h"

void kernel_main() {
    compute_kernel_hw_startup(0, 2, 16);
    add_init(0, 2);
    cb_wait_front(2, 2);
    for (uint32_t tile = 0; tile < 2; tile++) {
        tile_regs_acquire();
        add_tiles(0, 2, tile, tile, 0);
        tile_regs_commit();
        tile_regs_wait();
        pack_tile(0, 16);
        tile_regs_release();
    }
    cb_push_back(16, 2);
}
