// The longer cases of `matrix.cpp`, for the calls of `low_level.def` and those across a register.
#pragma once

#include "api/compute/copy_dest_values.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/comp.h"
#include "api/compute/eltwise_unary/exp.h"
#include "api/compute/eltwise_unary/rounding.h"
#include "api/compute/eltwise_unary/sfpu_int_sum.h"
#include "api/compute/eltwise_unary/typecast.h"
#include "api/compute/ema.h"
#include "api/compute/experimental/matmul_custom.h"
#include "api/compute/experimental/sdpa_sub_custom.h"
#include "api/compute/reduce_custom.h"
#include "api/compute/reshuffle.h"
#include "api/compute/sfpu_binary_bcast.h"
#include "api/compute/transpose_dest.h"
#include "experimental/llk_sfpu/ckernel_sfpu_sdpa.h"
#include "llk_math_eltwise_binary.h"

// For what works on both tiles at once.
#define ONCE(...) EACH(if (t == 1) return; __VA_ARGS__)

static_assert(is_dataflow_buffer_v<DataflowBuffer> && !is_dataflow_buffer_v<CircularBuffer>);

static void load_both(uint32_t t) { load(t), copy_tile(1, t, t + 2); }

static void turned_faces() {
    llk_math_reconfig_remap(true), tensix_sync();
    llk_unpack_A_init<BroadcastType::NONE, false, EltwiseBinaryReuseDestType::NONE, UnpackToDestEn>(
        true, false, 0);
    llk_math_eltwise_unary_datacopy_init<DataCopyType::A2D, true>(0);
    EACH(copy_tile(0, t, t));
}

static void switched_in_halves() {
    llk_unpack_reconfig_data_format<true, p_dim_stride_target::IGNORE>(0, 3, 1, 1);
    llk_math_reconfig_data_format<true>(0, 3, 1, 1);
    sub_init(3, 1);
    ONCE(sub_block(3, 1, 0, 0, 0, 2));
}

static void switched_in_full() {
    reconfig_full_operand(3, 3), reconfig_full_operand_srca(0), reconfig_full_operand_srcb(1);
    ONCE(add_init(0, 1), add_block(0, 1, 0, 0, 0, 2), mul_init(0, 1), mul_block(0, 1, 0, 0, 0, 2));
}

/// Adds B's positive part to A, with one pack for both tiles.
static void wide_packs() {
    EACH(load(t));
    llk_pack_init(16, 2), llk_pack_reconfig_l1_acc(1), llk_pack_relu_config(ReluConfig::zero());
    acquire_dst(), copy_block<true>(1, 0, 0, 2), llk_pack<true, true>(0, 16, 0), release_dst();
}

/// Pushes one page, steps the write pointer back over it, and packs both from there. Then reads
/// each at the read pointer.
static void held_pointer() {
    cb_reserve_back(6, 2), cb_push_back(6, 1);
    const auto& buffer = get_local_cb_interface(6);
    buffer.fifo_wr_ptr -= buffer.fifo_page_size + buffer.fifo_size;
    buffer.fifo_wr_ptr += buffer.fifo_size;
    acquire_dst(), load(0), load(1), pack_block(0, 6, 2), release_dst();
    cb_push_back(6, 1), cb_wait_front(6, 2), reconfig_data_format_srca(6);
    buffer.fifo_rd_ptr = buffer.fifo_rd_ptr + buffer.fifo_page_size;
    ONCE(copy_tile(6, 0, 1), buffer.fifo_rd_ptr -= buffer.fifo_page_size, copy_tile(6, 0, 0));
}

/// Changes a buffer of compute's own with no reserve: in place, and then in a page just popped.
static void own_pages() {
    cb_reserve_back(5, 1), acquire_dst(), load(0), pack_tile(0, 5), release_dst();
    cb_push_back(5, 1), cb_wait_front(5, 1), reconfig_data_format(5, 5), add_init(5, 5);
    acquire_dst(), add_tiles(5, 5, 0, 0, 0), pack_tile(0, 5), release_dst();
    acquire_dst(), add_tiles(5, 5, 0, 0, 0), cb_pop_front(5, 1), pack_tile<true>(0, 5),
        release_dst();
    cb_push_back(5, 1), cb_wait_front(5, 1), copy_init(5);
    EACH(copy_tile(5, 0, t));
}

/// The right tiles are two apart: B's first, and then B's second.
static void strided_product() {
    cb_reserve_back(6, 3), acquire_dst(), copy_init(1), copy_block(1, 0, 0, 2);
    pack_tile(0, 6), pack_tile(0, 6), pack_tile(1, 6), release_dst();
    cb_push_back(6, 3), cb_wait_front(6, 3), reconfig_data_format_srca(6);
    mm_no_mop_init_short(0, 6, true), mm_no_mop_reinit_short(0, 6, false, 2);
    matmul_set_in1_column_stride(6, 2);
    ONCE(matmul_block_no_mop(0, 6, 0, 0, 0, false, 2, 1, 1));
}

/// The right operand is 1 + 1/128, whose last bit the lowest fidelity drops. It has the first tile.
static void rough_product() {
    constexpr auto kLow = MathFidelity::LoFi;
    cb_reserve_back(6, 1), acquire_dst(), fill_tile_init(), fill_tile(0, 1.0078125f);
    pack_tile(0, 6), release_dst(), cb_push_back(6, 1), cb_wait_front(6, 1);
    reconfig_data_format_srca(6);
    ONCE(mm_no_mop_init_short_fidelity<kLow>(2, 6), mm_no_mop_reinit_short_fidelity<kLow>(2, 6);
         matmul_block_no_mop_fidelity<kLow>(2, 6, 0, 0, 0, false, 1, 1, 1);
         matmul_init(2, 6), matmul_tiles(2, 6, 0, 0, 1));
}

static void minus_one_column() {
    sub_bcast_cols_init_short_custom(0, 1, 2);
    ONCE(sub_tiles_bcast_cols_custom(0, 1, 0, 1, 0, 2));
}

/// The scaler has ones in its first face alone.
static void block_maxima() {
    cb_reserve_back(6, 1), acquire_dst(), fill_tile_init(), fill_tile(0, 2);
    exp_tile_init(), exp_tile(0, VectorMode::None);
    unary_gt_tile(0, bits(3)), pack_tile(0, 6), release_dst();
    cb_push_back(6, 1), cb_wait_front(6, 1), reconfig_data_format_srcb(6);
    reduce_block_max_row_init<2>(16);
    ONCE(reduce_block_max_row<2>(0, 6, 0, 0));
    reduce_block_max_row_uninit(0);
}

/// The posts take the place of a wait for buffer 6, and the end takes them.
static void triggered_maxima() {
    t6_semaphore_init(semaphore::PACK_DONE, 2, 2), t6_semaphore_get(semaphore::PACK_DONE);
    t6_semaphore_wait_on_zero<p_stall::STALL_SYNC>(semaphore::PACK_DONE);
    cb_reserve_back(6, 2), acquire_dst(), load(0), load(1), pack_block(0, 6, 2), release_dst();
    cb_push_back(6, 2), reconfig_data_format_srca(6);
    t6_semaphore_post(semaphore::UNPACK_MATH_DONE), t6_semaphore_post(semaphore::FPU_SFPU);
    reduce_block_max_row_init_runtime(16, 2, 6, 2, true);
    ONCE(reduce_block_max_row_runtime(6, 2, 0, 0, true, true));
    reduce_block_max_row_uninit_runtime(6, true, true);
    ASSERT(km::target::thread_semaphore(km::api::kAwait, semaphore::FPU_SFPU) == 0);
}

static void integer_sums(uint32_t t) {
    constexpr uint32_t kFloat = uint32_t(DataFormat::Float32), kInt = uint32_t(DataFormat::Int32);
    load(t), sfpu_sum_int_init(), typecast_tile<kFloat, kInt>(t);
    t == 0 ? sfpu_sum_int_col(t) : sfpu_sum_int_row(t);
    typecast_tile<kInt, kFloat>(t);
}

/// (A + B) x B - B, with B's first column for one tile and its first row for the other.
static void repeated_operands(uint32_t t) {
    load_both(t);
    if (t == 0) {
        sfpu_bcast_col_init(), sfpu_add_bcast_col_init(), sfpu_add_bcast_col(0, 2);
        sfpu_mul_bcast_col_init(), sfpu_mul_bcast_col(0, 2);
        sfpu_sub_bcast_col_init(), sfpu_sub_bcast_col(0, 2);
    } else {
        sfpu_bcast_row_init(), sfpu_add_bcast_row_init(), sfpu_add_bcast_row(1, 3);
        sfpu_mul_bcast_row_init(), sfpu_mul_bcast_row(1, 3);
        sfpu_sub_bcast_row_init(), sfpu_sub_bcast_row(1, 3);
    }
}

/// Each average is twice the value, minus the last average. A first pass is forgotten.
static void averages() {
    ema_init(bits(-1), bits(2));
    ONCE(load(1), ema_tile(1), ema_clear_previous_output(), load(0), ema_tile(0);
         copy_dest_values(1, 0), copy_tile(0, 1, 2), ema_tile(2), copy_dest_values(3, 1));
}

/// Adds each pair of rows of A's first tile to one row of its second, but for the last row.
static void gathered_rows() {
    const uint32_t address = get_local_cb_interface(6).fifo_rd_ptr * 16;
    for (uint32_t row = 0; row < 32; row++) {
        reinterpret_cast<uint8_t*>(address + 16)[row] = row < 31 ? row / 2 : 255;
    }
    ONCE(load(0), load(1), reshuffle_rows_tile_init(), reshuffle_rows_tile(0, address));
}

#define ON_LEFT(name, list, x, ...) \
    SFPU_UNARY_CALL(DST_SYNC_MODE, true, name, list, x, VectorMode::C __VA_OPT__(, ) __VA_ARGS__)

/// So that results can be compared exactly.
static void to_sixteenths(uint32_t x) { mul_unary_tile(x, bits(16)), round_tile(x, 0); }

static void first_columns(uint32_t t) {
    load(t);
    if (t == 0) {
        sfpu::sfpu_reciprocal_init<false>();
        ON_LEFT(calculate_binop_with_scalar, (false, ADD_UNARY, 8, true), 0, bits(0.25));
        ON_LEFT(calculate_recip_first_column, (true), 0);
    } else {
        SFPU_UNARY_INIT_FN(reciprocal, sfpu::sfpu_reciprocal_init, (true));
        ON_LEFT(calculate_binop_with_scalar, (false, MUL_UNARY, 8, true), 1, bits(0.5));
        ON_LEFT(calculate_softplus_first_column, (true), 1, bits(1), bits(1), bits(20));
    }
    to_sixteenths(t);
}

/// The packer takes the exponential of A's first tile. The second is B's.
static void late_exponential() {
    cb_reserve_back(6, 2), tile_regs_acquire(), load(0), tile_regs_commit();
    PACK(TTI_SEMWAIT(p_stall::STALL_CFG, semaphore::t6_sem(semaphore::MATH_PACK),
                     p_stall::STALL_ON_ZERO));
    PACK(TT_SETC16(DEST_TARGET_REG_CFG_MATH_Offset_ADDR32, packer::get_packer_dest_offset()));
    llk_math_eltwise_unary_sfpu_init<SfpuType::exponential, true>();
    PACK((ON_LEFT(calculate_exponential_first_column, (false, 0x3E80, true), 0)));
    PACK(TTI_STALLWAIT(p_stall::STALL_PACK, p_stall::WAIT_SFPU));
    pack_tile(0, 6), tile_regs_release();
    acquire_dst(), copy_tile(1, 1, 0), pack_tile(0, 6), release_dst();
    cb_push_back(6, 2), cb_wait_front(6, 2), reconfig_data_format_srca(6);
    EACH(copy_tile(6, t, t), to_sixteenths(t));
}

/// The maxima are A's tiles and the sums B's. It gives the merged sum, and the sum of the rest.
static void merged_softmaxes() {
    ONCE(load_both(0), load_both(1), exp_tile_init();
         ON_LEFT(calculate_fused_max_sub_exp_add_tile, (true, true), 0, 0x3E80);
         add_binary_tile(0, 1, 1), add_binary_tile(1, 2, 1), copy_dest_values(3, 0);
         to_sixteenths(0), to_sixteenths(1));
}
