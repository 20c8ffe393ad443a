#include "api/compute/cb_api.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/pack.h"
#include "api/compute/reg_api.h"
#include "api/compute/tile_move_copy.h"
#include "order.h"

static void copy(uint32_t tiles) {
    compute_kernel_hw_startup(kTwo, kOut);
    copy_init(kTwo);
    for (uint32_t tile = 0; tile < tiles; tile++) {
        cb_wait_front(kTwo, 1);
        tile_regs_acquire();
        copy_tile(kTwo, 0, 0);
        tile_regs_commit();
        cb_pop_front(kTwo, 1);
        tile_regs_wait();
        cb_reserve_back(kOut, 1);
        pack_tile(0, kOut);
        cb_push_back(kOut, 1);
        tile_regs_release();
    }
}

void kernel_main() {
    switch (which()) {
        case named("credit_before_reserve"):
        case named("push_before_flag"):
        case named("count_one_short"):
            return copy(me() == 1 ? 5 : 0);
        case named("other_format"):
            return copy(1);
    }
}
