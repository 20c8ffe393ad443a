#include "api/compute/cb_api.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/pack.h"
#include "api/compute/reg_api.h"
#include "api/compute/tile_move_copy.h"
#include "cases.h"

static void copy(uint32_t tile, uint32_t packs) {
    compute_kernel_hw_startup(kTwo, kOut);
    copy_init(kTwo);
    cb_wait_front(kTwo, 1);
    tile_regs_acquire();
    copy_tile(kTwo, tile, 0);
    tile_regs_commit();
    tile_regs_wait();
    cb_reserve_back(kOut, 1);
    for (uint32_t pack = 0; pack < packs; pack++) {
        pack_tile(0, kOut);
    }
    tile_regs_release();
}

void kernel_main() {
    switch (which()) {
        case named("unpack_unwaited"):
            copy(1, 1);
            break;
        case named("pack_unreserved"):
            copy(0, 2);
            break;
        case named("two_consumers"):
            cb_wait_front(kFour, 1);
            cb_pop_front(kFour, 1);
            break;
    }
}
