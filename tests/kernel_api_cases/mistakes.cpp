// Buffer 0 holds bf16, 1 bfp8 and 2 integers. The result, in buffer 16, is bf16.
#include "api/compute/bcast.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/exp.h"
#include "api/compute/matmul.h"
#include "api/compute/pack_untilize.h"
#include "api/compute/reduce.h"
#include "api/compute/tilize.h"
#include "cases.h"

static void start(uint32_t cb = 0, uint32_t out = 16) { compute_kernel_hw_startup(cb, out); }

static void copy(uint32_t cb, uint32_t to = 0) {
    copy_init(cb);
    tile_regs_acquire();
    copy_tile(cb, 0, to);
}

static void pack() {
    tile_regs_commit();
    tile_regs_wait();
    pack_tile(0, 16);
    tile_regs_release();
}

static void add_after_matmul_init() {
    matmul_init(0, 0);
    tile_regs_acquire();
    add_tiles(0, 0, 0, 0, 0);
}

// clang-format off
static void apply(uint32_t line) {
    switch (line) {
    CASE(start(); copy(0, 8))  // register_8
    CASE(start(); copy(0, 4))  // register_4_with_fp32
    CASE(copy(0); pack())  // no_startup
    CASE(start(1); copy(0); pack())  // no_format_switch
    CASE(start(); add_after_matmul_init(); pack())  // add_after_matmul_init
    CASE(start(1); reconfig_data_format_srca(0, 16); copy(0); pack())  // switch_from_the_wrong_buffer
    CASE(start(0, 1); copy(0); pack())  // no_packer_switch
    CASE(compute_kernel_hw_startup(0, 1, 16); matmul_init(0, 1); acquire_dst(); matmul_tiles(0, 1, 0, 0, 0))  // matmul_not_reversed
    CASE(start(); mul_init(0, 0); acquire_dst(); mul_tiles_bcast_cols(0, 0, 0, 0, 0))  // no_broadcast_init
    CASE(start(); copy(0); add_binary_tile_init(); exp_tile(0); pack())  // no_vector_init
    CASE(start(); reduce_init<PoolType::SUM, ReduceDim::REDUCE_ROW>(0, 0, 16); copy(0); pack())  // no_reduce_uninit
    CASE(start(); tilize_init(0, 1, 16); copy(0); pack())  // no_tilize_uninit
    CASE(start(); pack_untilize_init<1>(0, 16); copy(0); pack())  // no_untilize_uninit
    CASE(start(); copy_init(0); copy_tile(0, 0, 0))  // no_acquire
    CASE(start(); copy(0); copy(0))  // no_commit
    CASE(start(); copy(0); tile_regs_commit(); pack_tile(0, 16))  // no_wait
    CASE(start(); copy(0); tile_regs_commit(); tile_regs_wait(); copy(0); pack())  // no_release
    CASE(start(); copy(0); add_binary_tile_init(); add_binary_tile(0, 1, 0); pack())  // unwritten_register
    CASE(start(2); copy(2))  // narrow_registers
    CASE(start(); add_init(0, 2); acquire_dst(); add_tiles(0, 2, 0, 0, 0))  // integers_and_floats
    CASE(start(0, 3); cb_reserve_back(3, 1); pack_reconfig_l1_acc(1); acquire_dst(); pack_tile(0, 3))  // adding_block_float
    }
}
// clang-format on

void kernel_main() {
    for (uint32_t cb = 0; cb < 3; cb++) {
        cb_wait_front(cb, 1);
    }
    cb_reserve_back(16, 1);
    apply(get_arg_val<uint32_t>(1));
    cb_push_back(16, 1);
}
