#include "api/compute/cb_api.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/matmul.h"
#include "api/compute/pack.h"
#include "api/compute/reg_api.h"
#include "api/compute/tile_move_copy.h"

enum : uint32_t { kMatmul, kMultiply, kSubtract, kVectorSubtract };

void kernel_main() {
    const uint32_t operation = get_arg_val<uint32_t>(0);
    if (operation == kMatmul) {
        compute_kernel_hw_startup<SrcOrder::Reverse>(0, 1, 16);
    } else {
        compute_kernel_hw_startup(0, 1, 16);
    }
    cb_wait_front(0, 1);
    cb_wait_front(1, 1);
    tile_regs_acquire();
    if (operation == kMatmul) {
        matmul_init(0, 1);
        matmul_tiles(0, 1, 0, 0, 0);
    } else if (operation == kMultiply) {
        mul_init(0, 1);
        mul_tiles(0, 1, 0, 0, 0);
    } else if (operation == kSubtract) {
        sub_init(0, 1);
        sub_tiles(0, 1, 0, 0, 0);
    } else {
        for (uint32_t cb = 0; cb < 2; cb++) {
            copy_init(cb);
            copy_tile(cb, 0, cb);
        }
        sub_binary_tile_init();
        sub_binary_tile(0, 1, 0);
    }
    tile_regs_commit();
    tile_regs_wait();
    cb_reserve_back(16, 1);
    pack_tile(0, 16);
    cb_push_back(16, 1);
    tile_regs_release();
}
