// Buffer 0 holds bf16, 1 bfp8 and 2 integers. The result, in buffer 16, is bf16. The cases whose
// names start with `right` are idioms that must get no report.
#include "api/compute/bcast.h"
#include "api/compute/compute_kernel_api.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/eltwise_unary.h"
#include "api/compute/eltwise_unary/exp.h"
#include "api/compute/eltwise_unary/gelu.h"
#include "api/compute/eltwise_unary/recip.h"
#include "api/compute/eltwise_unary/sqrt.h"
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

static void add_again() {
    tile_regs_commit(), tile_regs_wait(), pack_tile<true>(0, 16, 0), tile_regs_release();
}

static void add_after_matmul_init() {
    matmul_init(0, 0);
    tile_regs_acquire();
    add_tiles(0, 0, 0, 0, 0);
}

// Buffers that compute fills itself: of whole tiles, of one row, of f32 that unpacks to the
// registers, and of 32 rows.
constexpr uint32_t kOwn = 4, kShort = 5, kDirect = 6, kRows = 7;

static volatile uint32_t* words(uint32_t cb) {
    return reinterpret_cast<volatile uint32_t*>(get_tile_address(cb, 0));
}

/// Pushes a page, whose first `count` words are written.
static void fill(uint32_t cb, uint32_t count = 16, uint32_t word = 0x3F803F80) {
    cb_reserve_back(cb, 1);
    for (uint32_t index = 0; index < count; index++) {
        words(cb)[index] = word;
    }
    cb_push_back(cb, 1);
    cb_wait_front(cb, 1);
}

static void fill_first_rows() {
    for (uint32_t index = 0; index < 32; index++) {
        words(kOwn)[index / 8 * 128 + index % 8] = 0x3F803F80;
    }
    fill(kOwn, 0);
}

template <ReduceDim dim = ReduceDim::REDUCE_ROW>
static void sum(uint32_t cb, uint32_t scaler) {
    reduce_init<PoolType::SUM, dim>(cb, scaler, 16);
    tile_regs_acquire();
    reduce_tile<PoolType::SUM, dim>(cb, scaler, 0, 0, 0);
}

static void keep_row_sums() {
    sum(0, 0);
    tile_regs_commit(), tile_regs_wait(), cb_reserve_back(kOwn, 1), pack_tile(0, kOwn);
    tile_regs_release(), cb_push_back(kOwn, 1), reduce_uninit(), cb_wait_front(kOwn, 1);
}

static void tilize_wide_rows() {
    const uint32_t width = 2;
    tilize_init(kRows, width, 16);
    tilize_block(kRows, width, 16);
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
    CASE(start(); copy(0); pack(); start())  // second_startup
    CASE(copy_init(0); start())  // late_startup
    CASE(start(); copy(0); log_tile_init(); sqrt_tile_init(); log_tile(0); pack())  // init_undone_by_init
    CASE(start(); copy(0); gelu_tile_init(); add_binary_tile(0, 0, 0); gelu_tile(0))  // table_undone_by_function
    CASE(start(); copy(0); gelu_tile_init<false>(); gelu_tile(0))  // init_of_precise_form
    CASE(start(); matmul_block_init(0, 0, 0, 1, 2, 0); acquire_dst(); matmul_block(0, 0, 0, 0, 0, 1, 1, 2, 0))  // transpose_not_in_init
    CASE(start(); matmul_init(0, 0); acquire_dst(); matmul_block(0, 0, 0, 0, 0, 0, 1, 2, 0))  // init_of_other_block
    CASE(start(kShort); fill(kShort); copy_init(0); acquire_dst(); copy_tile(kShort, 0, 0))  // init_of_other_height
    CASE(start(); fill(kShort); copy(kShort))  // no_height_switch
    CASE(compute_kernel_hw_startup(kShort, 0, 16); fill(kShort); matmul_init(0, kShort); acquire_dst(); matmul_tiles(0, kShort, 0, 0, 0))  // short_right_operand
    CASE(compute_kernel_hw_startup(0, kShort, 16); fill(kShort); add_init(0, kShort); acquire_dst(); add_tiles(0, kShort, 0, 0, 0))  // short_second_operand
    CASE(start(); keep_row_sums(); add_bcast_rows_init(0, kOwn); acquire_dst(); add_tiles_bcast_rows(0, kOwn, 0, 0, 0))  // broadcast_of_other_edge
    CASE(start(); tilize_wide_rows())  // rows_of_other_width
    CASE(start(kDirect); fill(kDirect); add_init(kDirect, kDirect); acquire_dst(); add_tiles(kDirect, kDirect, 0, 0, 0))  // direct_operand_fp32
    CASE(start(2); copy(2); sqrt_tile_init(); sqrt_tile(0))  // root_of_integers_fp32
    CASE(start(2); copy(2); pack())  // integers_as_bf16_fp32
    CASE(start(); copy(0, 1); pack())  // other_register_packed
    CASE(PACK(cb_pop_front(0, 1)))  // pop_on_packer
    CASE(start(); MATH((copy(0))))  // copy_on_math
    CASE(start(); fill(kOwn, 2); sum(0, kOwn); pack())  // scaler_in_part
    CASE(start(); fill(kOwn, 8); matmul_init(kOwn, 0); acquire_dst(); matmul_tiles(kOwn, 0, 0, 0, 0))  // row_in_part
    CASE(start(); fill(kOwn, 0); copy(kOwn); exp_tile_init(); exp_tile(0); pack())  // unwritten_tile
    CASE(start())  // push_with_no_pack
    CASE(start(); copy(0); pack_reconfig_l1_acc(1); pack())  // unwritten_addend
    CASE(start(); copy(0); pack(); pack_reconfig_l1_acc(1); copy(0); add_again(); cb_push_back(16, 1); cb_reserve_back(16, 1); copy(0); pack())  // accumulation_left_on
    CASE(volatile uint32_t* total = words(kOwn); *total = *total + 1)  // unwritten_sum
    CASE(init_sfpu(0, 16); copy(0); tile_regs_commit(); tile_regs_wait(); tile_regs_release(); init_sfpu(0, 16); copy(0); pack())  // right_older_startup_again
    CASE(start(); copy(0); sigmoid_tile_init(); recip_tile_init(); add_binary_tile_init(); sigmoid_tile(0); recip_tile(0); pack())  // right_shared_constant
    CASE(start(); acquire_dst(); pack_tile(0, 16); release_dst())  // right_zeros
    CASE(start(); fill(kOwn, 0); copy(kOwn, 1); copy_tile(0, 0, 0); pack())  // right_unused_tile
    CASE(start(); fill_first_rows(); sum(0, kOwn); pack())  // right_scaler
    CASE(start(); fill_first_rows(); matmul_init(kOwn, 0); tile_regs_acquire(); matmul_tiles(kOwn, 0, 0, 0, 0); pack())  // right_unwritten_rows
    CASE(start(); words(kOwn)[1] = words(kOwn)[0]; copy(0); pack())  // right_copy_of_unwritten
    CASE(start(); UNPACK(cb_wait_front(0, 1)); copy(0); MATH({ exp_tile_init(), exp_tile(0); }) pack())  // right_processors
    CASE(start(); reduce_init<PoolType::MAX, ReduceDim::REDUCE_COL>(0, 0, 16); tile_regs_acquire(); reduce_tile<PoolType::MAX, ReduceDim::REDUCE_COL>(0, 0, 0, 0, 0); pack())  // warns_of_scaled_maximum
    CASE(start(); fill(kOwn, 512, 0x3A803A80); sum<ReduceDim::REDUCE_SCALAR>(0, kOwn); pack())  // warns_of_scaler_twice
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
