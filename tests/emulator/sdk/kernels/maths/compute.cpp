// Each round makes one tile from the two inputs, by the operation that argument 0 names.
#include "api/compute/eltwise_binary.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/matmul.h"
#include "api/compute/tile_move_copy.h"

static void operate(uint32_t operation) {
    if (operation == 0) {
        add_init(0, 1);
        add_tiles(0, 1, 0, 0, 0);
    } else if (operation == 1) {
        mul_init(0, 1);
        mul_tiles(0, 1, 0, 0, 0);
    } else if (operation == 2) {
        copy_init(0);
        copy_tile(0, 0, 0);
        copy_init(1);
        copy_tile(1, 0, 1);
        sub_binary_tile_init();
        sub_binary_tile(0, 1, 0);
    } else {
        matmul_init(0, 1, operation == 4);
        matmul_tiles(0, 1, 0, 0, 0);
    }
}

void kernel_main() {
    compute_kernel_hw_startup(0, 1, 16);
    for (uint32_t rounds = get_arg_val<uint32_t>(1); rounds > 0; rounds--) {
        // On a card this holds up only the packer, and the unpacker goes on to pop the inputs.
        cb_reserve_back(16, 1);
        cb_wait_front(0, 1);
        cb_wait_front(1, 1);
        tile_regs_acquire();
        operate(get_arg_val<uint32_t>(0));
        tile_regs_commit();
        cb_pop_front(0, 1);
        cb_pop_front(1, 1);
        tile_regs_wait();
        pack_tile(0, 16);
        tile_regs_release();
        cb_push_back(16, 1);
    }
}
