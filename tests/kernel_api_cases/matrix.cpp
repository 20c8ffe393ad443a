// Operations on tiles. Buffer 0 holds a matrix A of two tiles side by side, 1 a matrix B, 2 a tile
// of ones, 3 A as f32 and 4 A row by row. Each case in the arguments gives two f32 tiles.
#include "api/compute/bcast.h"
#include "api/compute/compute_kernel_api.h"
#include "api/compute/cumsum.h"
#include "api/compute/eltwise_unary/eltwise_unary.h"
#include "api/compute/eltwise_unary/fill.h"
#include "api/compute/eltwise_unary/recip.h"
#include "api/compute/matmul.h"
#include "api/compute/reduce.h"
#include "api/compute/transpose_wh.h"
#include "api/debug/kernel_profiler.hpp"
#include "cases.h"

constexpr auto ROW = BroadcastType::ROW, COL = BroadcastType::COL, SCALAR = BroadcastType::SCALAR;
using enum EltwiseBinaryReuseDestType;
using enum EltwiseBinaryType;
using enum PoolType;
using enum ReduceDim;

// Does something for each of the two tiles, and packs both registers over the result.
#define EACH(...) each([&](uint32_t t) KM_LAMBDA { __VA_ARGS__; })

ALWI void each(auto body) {
    tile_regs_acquire();
    body(0), body(1);
    tile_regs_commit();
    tile_regs_wait();
    pack_tile<true>(1, 16, 1), pack_tile<true>(0, 16, 0);
    tile_regs_release();
}

ALWI void load(uint32_t t) { copy_init(0), copy_tile(0, t, t); }

template <PoolType pool, ReduceDim dim>
ALWI void pool_both() {
    reduce_init<pool, dim>(0, 2, 16);
    EACH(reduce_tile<pool, dim>(0, 2, t, 0, 0));
    reduce_uninit();
}

template <PoolType pool, ReduceDim dim>
ALWI void fold() {
#ifdef KM_CUDA
    reduce_init<SUM, dim>(0, 2, 16);  // for its mask
#else
    PACK((llk_pack_reduce_mask_config<dim>(16)));
#endif
    EACH(load(t), sfpu_reduce_init<pool, DataFormat::Float32>();
         sfpu_reduce<pool, DataFormat::Float32, dim>(t));
}

#ifndef KM_CUDA
#include "api/compute/experimental/fast_untilize.h"
#include "api/compute/tilize.h"
#include "api/dataflow/circular_buffer.h"
#include "api/dataflow/dataflow_buffer.h"
#include "api/debug/dprint_pages.h"
#include "api/debug/dprint_tensix.h"
#include "steps.h"

// As ttnn's helpers do it: keeps the first tile's maxima in a buffer, and goes on from them.
static void resume_maxima() {
    reduce_init<MAX, REDUCE_ROW>(0, 2, 5);
    cb_reserve_back(5, 1), acquire_dst();
    reduce_tile<MAX, REDUCE_ROW>(0, 2, 0, 0, 0);
    pack_block(0, 5, 1), release_dst(), cb_push_back(5, 1), cb_wait_front(5, 1);
    EACH(if (t == 1) return;
         reconfig_data_format_srca(0, 5), copy_init(5, 0, 1), copy_tile(5, 0, 0);
         UNPACK((llk_unpack_reconfig_data_format_srca<true, p_dim_stride_target::IGNORE>(5, 0)));
         MATH((llk_math_reconfig_data_format_srca<true>(5, 0)));
         UNPACK((llk_unpack_AB_reduce_init<MAX, REDUCE_ROW>(0, 2)));
         MATH((llk_math_reduce_init<MAX, REDUCE_ROW, true, MathFidelity::HiFi4>(0, 2)));
         reduce_tile<MAX, REDUCE_ROW>(0, 2, 1, 0, 0));
}

static float element(uint32_t word) { return __builtin_bit_cast(float, word); }

static void peek() {
    const uint32_t* second = reinterpret_cast<uint32_t*>(DataflowBuffer(3).get_tile_address(1));
    ASSERT(get_tile_address(3, 1) == get_local_cb_interface(3).fifo_rd_ptr * 16 + 4096);
    ASSERT(second[17] == read_tile_value(3, 1, 17));
    EACH(fill_tile_init(), fill_tile(t, element(CircularBuffer(3).read_tile_value(t, 17))));
}

static void print(uint32_t t) {
    load(t);
    if (t == 1) {
        DPRINT_MATH("{:.1f}", TileSlice(0, 1, SliceRange::hw0_32_16()));
        DPRINT("{}\n", TSLICE(3, 0, {8, 10, 1, 0, 17, 16}, false, false));
        dprint_tensix_dest_reg(1);
        tt::compute::common::print_full_tile(0, 0, true);
    }
}
#endif

// clang-format off
ALWI void apply(uint32_t line) {
    switch (line) {
    CASE(copy_tile_init(0); EACH(copy_tile(0, t, t)))
    CASE(copy_tile_to_dst_init_short(0, 1, 1); EACH(copy_tile(0, t, t)))
    CASE(copy_tile_to_dst_init_short_with_dt(0, 3); EACH(copy_tile(3, t, t)))
    CASE(unary_op_init_common(3, 16); EACH(copy_tile(3, t, t)))
    CASE(transpose_init(0); EACH(transpose_tile(0, t, t)))
    CASE(transpose_wh_init(3, 16); EACH(transpose_wh_tile(3, t, t)))
    CASE(transpose_wh_init_short(0); EACH(transpose_block(0, t, t, 1)))
    CASE(add_init(0, 1); EACH(add_tiles(0, 1, t, t, t)))
    CASE(sub_init(0, 1); EACH(sub_tiles(0, 1, t, t, t)))
    CASE(mul_init(0, 1); EACH(mul_tiles(0, 1, t, t, t)))
    CASE(EACH(load(t), add_tiles_init(0, 1, true), add_tiles(0, 1, t, t, t)))
    CASE(EACH(load(t), binary_tiles_init<true, ELWMUL>(0, 1), mul_tiles(0, 1, t, t, t)))
    CASE(binary_op_init_common(3, 1, 16); sub_tiles_init(3, 1); EACH(sub_tiles(3, 1, t, t, t)))
    CASE(reconfig_data_format_srcb(3); sub_init(1, 3); EACH(sub_tiles(1, 3, t, t, t)))
    CASE(reconfig_data_format(3, 1); add_init(3, 1); EACH(add_tiles(3, 1, t, t, t)))
    CASE(EACH(load(t), add_reuse_dest_init<DEST_TO_SRCA>(1), add_reuse_dest_tiles<DEST_TO_SRCA>(1, t, t)))
    CASE(EACH(load(t), sub_reuse_dest_init<DEST_TO_SRCB>(1), sub_reuse_dest_tiles<DEST_TO_SRCB>(1, t, t)))
    CASE(EACH(load(t), mul_reuse_dest_init<DEST_TO_SRCA>(1), mul_reuse_dest_tiles<DEST_TO_SRCA>(1, t, t)))
    CASE(add_bcast_rows_init(0, 1); EACH(add_tiles_bcast_rows(0, 1, t, t, t)))
    CASE(sub_bcast_rows_init(0, 1); EACH(sub_tiles_bcast_rows(0, 1, t, t, t)))
    CASE(mul_bcast_rows_init(0, 1); EACH(mul_tiles_bcast_rows(0, 1, t, t, t, 19)))
    CASE(add_bcast_cols_init(0, 1); EACH(add_tiles_bcast_cols(0, 1, t, t, t)))
    CASE(sub_bcast_cols_init(0, 1); EACH(sub_tiles_bcast_cols(0, 1, t, t, t)))
    CASE(mul_bcast_cols_init(0, 1); EACH(mul_tiles_bcast_cols(0, 1, t, t, t)))
    CASE(add_bcast_scalar_init(0, 1); EACH(add_tiles_bcast_scalar(0, 1, t, t, t)))
    CASE(sub_bcast_scalar_init(0, 1); EACH(sub_tiles_bcast_scalar(0, 1, t, t, t)))
    CASE(mul_bcast_scalar_init(0, 1); EACH(mul_tiles_bcast_scalar(0, 1, t, t, t)))
    CASE(bcast_init<ELWADD, COL>(0, 1); EACH(add_tiles_bcast<COL>(0, 1, t, t, t)))
    CASE(init_bcast<ELWSUB, ROW>(0, 1, 16); EACH(sub_tiles_bcast<ROW>(0, 1, t, t, t)))
    CASE(unary_bcast_init<ROW>(1); EACH(unary_bcast<ROW>(1, t, t)); unary_bcast_uninit<ROW>(1))
    CASE(unary_bcast_init<COL>(1); EACH(unary_bcast<COL>(1, t, t)))
    CASE(matmul_init(0, 1); EACH(matmul_tiles(0, 1, 0, t, t)))
    CASE(mm_init(3, 1, 16, 1); EACH(matmul_tiles(3, 1, 0, t, t)))
    CASE(matmul_block_init(0, 1, 0, 2); EACH(if (t == 0) matmul_block(0, 1, 0, 0, 0, 0, 2, 1, 1)))
    CASE(pool_both<SUM, REDUCE_ROW>())
    CASE(pool_both<AVG, REDUCE_COL>())
    CASE(pool_both<SUM, REDUCE_SCALAR>())
    CASE(pool_both<MAX, REDUCE_ROW>())
    CASE(pool_both<MAX, REDUCE_COL>())
    CASE(fold<MIN, REDUCE_ROW>())
    CASE(fold<SUM, REDUCE_COL>())
    CASE(EACH(load(t), cumsum_tile_init(), cumsum_tile(t, t == 0)))
    CASE(EACH(fill_tile_init(), fill_tile(t, 2), recip_tile_init(), recip_tile(t, t ? VectorMode::C : VectorMode::R)))
    CASE(EACH(load(t)); pack_reconfig_l1_acc(1); EACH(copy_tile(1, t, t)))
    CASE(compute_kernel_hw_startup(0, 1); pack_reconfig_data_format(1, 16); EACH(load(t)))
#ifndef KM_CUDA
    CASE(llk_math_eltwise_binary_init<ELWMUL, SCALAR, MathFidelity::HiFi4>(0, 1); llk_unpack_AB_init<SCALAR>(0, 1); EACH(mul_tiles_bcast<SCALAR>(0, 1, t, t, t)))
    CASE(resume_maxima())
    CASE(fold<MAX, REDUCE_COL>(); llk_pack_reduce_mask_clear(); EACH(load(t)))
    CASE(pack_relu_config(ReluConfig::zero()); EACH(load(t)))
    CASE(pack_relu_config(ReluConfig::min_threshold(0x4000)); EACH(load(t)))
    CASE(pack_relu_config(ReluConfig::max_threshold(0x4000)); EACH(load(t)))
    CASE(pack_relu_config(ReluConfig::from_packed(1)); pack_relu_config(ReluConfig::none()); EACH(load(t)))
    CASE(reconfig_data_format_srca(4); tilize_init(4, 2, 16); tilize_block(4, 2, 16); tilize_uninit(4, 16))
    CASE(tilize_init_short_with_dt(0, 4, 2, 16); tilize_block(4, 1, 16, 1, 1); tilize_block(4, 1, 16))
    CASE(reconfig_data_format_srca(4); fast_tilize_init(4, 2, 16); fast_tilize_block(4, 2, 16))
    CASE(fast_tilize_init_skip_remap(0, 2, 16); fast_tilize_block(0, 2, 16); fast_tilize_uninit(0, 16, 2); EACH(load(t)))
    CASE(pack_untilize_init<2>(0, 16); pack_untilize_block<2>(0, 1, 16))
    CASE(pack_untilize_init_skip_remap<2>(0, 16); pack_untilize_uninit(16); EACH(copy_tile(0, t, t)))
    CASE(pack_untilize_dest_init<1, 2>(16); for (uint32_t t : {0, 1}) acquire_dst(), load(t), pack_untilize_dest<1, 2>(16, 1, t, t), release_dst())
    CASE(fast_untilize_init<2>(0, 16); fast_untilize_block<2>(0, 16))
    CASE(fast_untilize_init_skip_remap<2>(0, 16); fast_untilize_uninit<2>(16); pack_init(16); EACH(copy_tile(0, t, t)))
    CASE(peek())
    CASE(turned_faces())
    CASE(switched_in_halves())
    CASE(switched_in_full())
    CASE(wide_packs())
    CASE(held_pointer())
    CASE(own_pages())
    CASE(strided_product())
    CASE(rough_product())
    CASE(minus_one_column())
    CASE(block_maxima())
    CASE(triggered_maxima())
    CASE(EACH(integer_sums(t)))
    CASE(EACH(repeated_operands(t)))
    CASE(EACH(first_columns(t)))
    CASE(averages())
    CASE(gathered_rows())
    CASE(late_exponential())
    CASE(merged_softmaxes())
    CASE(EACH(load(t), transpose_dest_init<true>(), transpose_dest<true>(t)))
    CASE(EACH(load(t), transpose_dest_init<true, false>(), transpose_dest<true, false>(t)))
    CASE(reduce_init<MAX, REDUCE_COL>(0, 2, 16); ONCE(reduce_block<MAX, REDUCE_COL>(0, 2, 0, 0, 0, 2)))
    CASE(fast_tilize_init_with_dt(4, 2, 16); fast_tilize_block(4, 2, 16))
    CASE(EACH(print(t)))
#endif
    }
}
// clang-format on

void kernel_main() {
    DeviceZoneScopedN("case");
    compute_kernel_hw_startup(0, 1, 16);
    for (uint32_t cb = 0; cb < 5; cb++) {
        cb_wait_front(cb, cb == 2 ? 1 : 2);
    }
    for (uint32_t index = 1; index <= get_arg_val<uint32_t>(0); index++) {
        cb_reserve_back(16, 2);
        apply(get_arg_val<uint32_t>(index));
        cb_push_back(16, 2);
        pack_reconfig_l1_acc(0), reduce_uninit();
    }
}
