// For each case in its arguments: copies three tiles to registers 0 to 2, applies the case, and
// packs register 0.
#include "api/compute/add_int_sfpu.h"
#include "api/compute/binary_bitwise_sfpu.h"
#include "api/compute/binary_max_min.h"
#include "api/compute/compute_kernel_api.h"
#include "api/compute/copy_dest_values.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/activations.h"
#include "api/compute/eltwise_unary/addcdiv.h"
#include "api/compute/eltwise_unary/addcmul.h"
#include "api/compute/eltwise_unary/binop_with_scalar.h"
#include "api/compute/eltwise_unary/bitwise.h"
#include "api/compute/eltwise_unary/bitwise_not.h"
#include "api/compute/eltwise_unary/cbrt.h"
#include "api/compute/eltwise_unary/clamp.h"
#include "api/compute/eltwise_unary/comp.h"
#include "api/compute/eltwise_unary/eltwise_unary.h"
#include "api/compute/eltwise_unary/elu.h"
#include "api/compute/eltwise_unary/erf_erfc.h"
#include "api/compute/eltwise_unary/exp.h"
#include "api/compute/eltwise_unary/fill.h"
#include "api/compute/eltwise_unary/gelu.h"
#include "api/compute/eltwise_unary/hardtanh.h"
#include "api/compute/eltwise_unary/identity.h"
#include "api/compute/eltwise_unary/isinf_isnan.h"
#include "api/compute/eltwise_unary/lerp.h"
#include "api/compute/eltwise_unary/log1p.h"
#include "api/compute/eltwise_unary/logical_not.h"
#include "api/compute/eltwise_unary/mac.h"
#include "api/compute/eltwise_unary/mish.h"
#include "api/compute/eltwise_unary/negative.h"
#include "api/compute/eltwise_unary/prelu.h"
#include "api/compute/eltwise_unary/rdiv.h"
#include "api/compute/eltwise_unary/recip.h"
#include "api/compute/eltwise_unary/relu.h"
#include "api/compute/eltwise_unary/rounding.h"
#include "api/compute/eltwise_unary/rpow.h"
#include "api/compute/eltwise_unary/rsqrt.h"
#include "api/compute/eltwise_unary/rsub.h"
#include "api/compute/eltwise_unary/selu.h"
#include "api/compute/eltwise_unary/snake_beta.h"
#include "api/compute/eltwise_unary/softplus.h"
#include "api/compute/eltwise_unary/sqrt.h"
#include "api/compute/eltwise_unary/tanhshrink.h"
#include "api/compute/eltwise_unary/threshold.h"
#include "api/compute/eltwise_unary/trigonometry.h"
#include "api/compute/eltwise_unary/typecast.h"
#include "api/compute/eltwise_unary/where.h"
#include "api/compute/mask.h"
#include "api/compute/mul_int_sfpu.h"
#include "api/compute/sub_int_sfpu.h"
#include "cases.h"

constexpr uint32_t kP = bits(1.5);
constexpr auto kF32 = DataFormat::Float32, kI32 = DataFormat::Int32, kU32 = DataFormat::UInt32,
               kU16 = DataFormat::UInt16;

#ifndef KM_CUDA
#include "operands.h"
#endif

template <DataFormat from, DataFormat to>
ALWI void cast() {
    typecast_tile_init<uint32_t(from), uint32_t(to)>();
    typecast_tile<uint32_t(from), uint32_t(to)>(0);
}

template <DataFormat to>
ALWI void quarter() {
    cast<kI32, kF32>();
    mul_unary_tile(0, bits(0.25));
    cast<kF32, to>();
}

#ifndef KM_CUDA
#include "llk_math_eltwise_binary_sfpu_macros.h"

using namespace sfpi;

// clang-format off
static void staircase() {
    for (int vector = 0; vector < 8; vector++, dst_reg++) {
        vFloat x = dst_reg[0];
        v_if (x < -1.0f) {
            x = -x;
        } v_elseif (x < 2.0f && !(x == 0.0f)) {
            x = x * 0.5f;
            v_if (x > 0.25f) {
                x += 8.0f;
            } v_endif;
        } v_else {
            x = vConst1;
        } v_endif;
        dst_reg[0] = x;
    }
}

static void scramble() {
    for (int vector = 0; vector < 8; vector++) {
        const vInt a = dst_reg[vector];
        v_if (a < 0) {
            dst_reg[vector] = ~a >> 1;
        } v_else {
            dst_reg[vector] = ((a << 2) ^ 5) + 1;
        } v_endif;
    }
}
// clang-format on

static void take_apart() {
    for (int vector = 0; vector < 8; vector++) {
        const vFloat x = dst_reg[vector];
        dst_reg[vector] = setsgn(setexp(x, 127), x) + int32_to_float(abs(exexp(x)), 0);
    }
}

static void distance(uint32_t a, uint32_t b, uint32_t to) {
    for (int vector = 0; vector < 8; vector++, dst_reg++) {
        dst_reg[to * 32] = abs(vFloat(dst_reg[a * 32]) - vFloat(dst_reg[b * 32]));
    }
}
#endif

// clang-format off
ALWI void apply(uint32_t line, [[maybe_unused]] auto commit) {
    switch (line) {
    CASE(exp_tile_init(); exp_tile(0))
    CASE(exp2_tile_init(); exp2_tile(0))
    CASE(expm1_tile_init(); expm1_tile(0))
    CASE(log_tile_init(); log_tile(0))
    CASE(log1p_tile_init(); log1p_tile(0))
    CASE(sqrt_tile_init(); sqrt_tile(0))
    CASE(rsqrt_tile_init(); rsqrt_tile(0))
    CASE(recip_tile_init(); recip_tile(0))
    CASE(cbrt_tile_init(); cbrt_tile(0))
    CASE(square_tile_init(); square_tile(0))
    CASE(abs_tile_init(); abs_tile(0))
    CASE(sign_tile_init(); sign_tile(0))
    CASE(negative_tile_init(); negative_tile(0))
    CASE(identity_tile_init(); identity_tile(0))
    CASE(tanh_tile_init(); tanh_tile(0))
    CASE(tanhshrink_tile_init(); tanhshrink_tile(0))
    CASE(sigmoid_tile_init(); sigmoid_tile(0))
    CASE(silu_tile_init(); silu_tile(0))
    CASE(gelu_tile_init<false>(); gelu_tile<false>(0))
    CASE(gelu_tanh_tile_init(); gelu_tanh_tile(0))
    CASE(erf_tile_init<false>(); erf_tile<false>(0))
    CASE(erfc_tile_init(); erfc_tile(0))
    CASE(mish_tile_init<false>(); mish_tile<false>(0))
    CASE(hardsigmoid_tile_init(); hardsigmoid_tile(0))
    CASE(softsign_tile_init(); softsign_tile(0))
    CASE(relu_tile_init(); relu_tile(0))
    CASE(isinf_tile_init(); isinf_tile(0))
    CASE(isnan_tile_init(); isnan_tile(0))
    CASE(isfinite_tile_init(); isfinite_tile(0))
    CASE(isposinf_tile_init(); isposinf_tile(0))
    CASE(isneginf_tile_init(); isneginf_tile(0))
    CASE(sin_tile_init(); sin_tile(0))
    CASE(cos_tile_init(); cos_tile(0))
    CASE(tan_tile_init(); tan_tile(0))
    CASE(asin_tile_init(); asin_tile(0))
    CASE(acos_tile_init(); acos_tile(0))
    CASE(atan_tile_init(); atan_tile(0))
    CASE(sinh_tile_init(); sinh_tile(0))
    CASE(cosh_tile_init(); cosh_tile(0))
    CASE(asinh_tile_init(); asinh_tile(0))
    CASE(acosh_tile_init(); acosh_tile(0))
    CASE(atanh_tile_init(); atanh_tile(0))
    CASE(exp_tile_init(); exp_tile<false, true>(0, VectorMode::RC, 0x3F00))
    CASE(rounding_op_tile_init(); floor_tile(0))
    CASE(rounding_op_tile_init(); ceil_tile(0))
    CASE(rounding_op_tile_init(); trunc_tile(0))
    CASE(rounding_op_tile_init(); frac_tile(0))
    CASE(rounding_op_tile_init(); round_tile(0, 0))
    CASE(log_with_base_tile_init(); log_with_base_tile(0, kP))
    CASE(power_tile_init(); power_tile(0, kP))
    CASE(rpow_tile_init(); rpow_tile(0, kP))
    CASE(rdiv_tile_init(); rdiv_tile(0, kP))
    CASE(rsub_tile_init(); rsub_tile(0, kP))
    CASE(heaviside_tile_init(); heaviside_tile(0, kP))
    CASE(unary_max_tile_init(); unary_max_tile(0, kP))
    CASE(unary_min_tile_init(); unary_min_tile(0, kP))
    CASE(relu_min_tile_init(); relu_min_tile(0, kP))
    CASE(relu_max_tile_init(); relu_max_tile(0, kP))
    CASE(leaky_relu_tile_init(); leaky_relu_tile(0, kP))
    CASE(prelu_tile_init(); prelu_tile(0, kP))
    CASE(elu_tile_init(); elu_tile(0, kP))
    CASE(softshrink_tile_init(); softshrink_tile(0, kP))
    CASE(hardshrink_tile_init(); hardshrink_tile(0, kP))
    CASE(power_iterative_tile_init(); power_iterative_tile(0, 3))
    CASE(binop_with_scalar_tile_init(); add_unary_tile(0, kP))
    CASE(binop_with_scalar_tile_init(); sub_unary_tile(0, kP))
    CASE(binop_with_scalar_tile_init(); mul_unary_tile(0, kP))
    CASE(binop_with_scalar_tile_init(); div_unary_tile(0, kP))
    CASE(binop_with_scalar_tile_init(); rsub_unary_tile(0, kP))
    CASE(selu_tile_init(); selu_tile(0, kP, bits(2)))
    CASE(celu_tile_init(); celu_tile(0, bits(2), bits(0.5)))
    CASE(softplus_tile_init(); softplus_tile(0, bits(2), bits(0.5), bits(6)))
    CASE(clamp_tile_init(); clamp_tile(0, bits(-1), kP))
    CASE(hardtanh_tile_init(); hardtanh_tile(0, bits(-1), kP))
    CASE(threshold_tile_init(); threshold_tile(0, kP, bits(9)))
    CASE(eqz_tile_init(); eqz_tile(0))
    CASE(unary_eq_tile_init(); unary_eq_tile(0, kP))
    CASE(eq_binary_tile_init(); eq_binary_tile(0, 1, 0))
    CASE(nez_tile_init(); nez_tile(0))
    CASE(unary_ne_tile_init(); unary_ne_tile(0, kP))
    CASE(ne_binary_tile_init(); ne_binary_tile(0, 1, 0))
    CASE(ltz_tile_init(); ltz_tile(0))
    CASE(unary_lt_tile_init(); unary_lt_tile(0, kP))
    CASE(lt_binary_tile_init(); lt_binary_tile(0, 1, 0))
    CASE(lez_tile_init(); lez_tile(0))
    CASE(unary_le_tile_init(); unary_le_tile(0, kP))
    CASE(le_binary_tile_init(); le_binary_tile(0, 1, 0))
    CASE(gtz_tile_init(); gtz_tile(0))
    CASE(unary_gt_tile_init(); unary_gt_tile(0, kP))
    CASE(gt_binary_tile_init(); gt_binary_tile(0, 1, 0))
    CASE(gez_tile_init(); gez_tile(0))
    CASE(unary_ge_tile_init(); unary_ge_tile(0, kP))
    CASE(ge_binary_tile_init(); ge_binary_tile(0, 1, 0))
    CASE(add_binary_tile_init(); add_binary_tile(0, 1, 0))
    CASE(sub_binary_tile_init(); sub_binary_tile(0, 1, 0))
    CASE(rsub_binary_tile_init(); rsub_binary_tile(0, 1, 0))
    CASE(mul_binary_tile_init(); mul_binary_tile(0, 1, 0))
    CASE(div_binary_tile_init(); div_binary_tile(0, 1, 0))
    CASE(power_binary_tile_init(); power_binary_tile(0, 1, 0))
    CASE(add_binary_tile_init(); add_binary_tile<DstRoundingMode::NearestEven>(0, 1, 0))
    CASE(sub_binary_tile_init(); sub_binary_tile<DstRoundingMode::NearestEven>(0, 1, 0))
    CASE(binary_max_tile_init(); binary_max_tile(0, 1, 0))
    CASE(binary_min_tile_init(); binary_min_tile(0, 1, 0))
    CASE(where_tile_init(); where_tile<kF32>(0, 1, 2, 0))
    CASE(logical_not_tile_init(); logical_not_tile<kF32>(0))
    CASE(lerp_tile_init(); lerp_tile<kF32>(0, 1, 2, 0))
    CASE(mac_tile_init<kF32>(); mac_tile<kF32>(0, 1, 2, 0))
    CASE(addcmul_tile_init(); addcmul_tile<kF32>(0, 1, 2, 0, kP))
    CASE(addcdiv_tile_init(); addcdiv_tile<kF32>(0, 1, 2, 0, kP))
    CASE(snake_beta_tile_init(); snake_beta_tile<kF32>(0, 1, 2, 0))
    CASE(mask_tile_init(); mask_tile(0, 1))
    CASE(mask_tile_init(); mask_posinf_tile(0, 1))
    CASE(copy_dest_values_init(); copy_dest_values<kF32>(2, 0))
    CASE(fill_tile_init(); fill_tile(0, 1.5f))
    CASE(fill_tile_init(); fill_tile_bitcast(0, kP))
#ifndef KM_CUDA
    CASE(atan2_binary_tile_init(); atan2_binary_tile(0, 1, 0))
    CASE(fmod_binary_tile_init(); fmod_binary_tile(0, 1, 0))
    CASE(remainder_binary_tile_init(); remainder_binary_tile(0, 1, 0))
    CASE(clamped_silu_glu_tile_init(); clamped_silu_glu_tile(twice(0), twice(1), 0))
    CASE(situ_glu_tile_init(); situ_glu_tile(0, 1, 0))
    CASE(isclose_binary_tile_init(); isclose_binary_tile(0, 1, 0, bits(0.25), bits(0.5)))
    CASE(isclose_binary_tile_init(); isclose_binary_tile<true>(nan_if_negative(0), nan_if_negative(1), 0, 0, 0))
    CASE(logaddexp_binary_tile_init(); logaddexp_binary_tile(0, 1, 0))
    CASE(logaddexp2_binary_tile_init(); logaddexp2_binary_tile(0, 1, 0))
    CASE(logsigmoid_tile_init(); logsigmoid_tile(0, 1, 0))
    CASE(xlogy_binary_tile_init(); xlogy_binary_tile(0, 1, 0))
    CASE(signbit_tile_init(); signbit_tile(0))
    CASE(digamma_tile_init(); digamma_tile(0))
    CASE(erfinv_tile_init(); erfinv_tile(0))
    CASE(fmod_tile_init(kP, bits(1 / 1.5)); fmod_tile(0))
    CASE(remainder_tile_init(bits(-1.5), bits(-1 / 1.5)); remainder_tile(0))
    CASE(gelu_derivative_tile_init(); gelu_derivative_tile(0))
    CASE(hardmish_tile_init(); hardmish_tile(0))
    CASE(i0_tile_init(); i0_tile(0))
    CASE(i1_tile_init(); i1_tile(0))
    CASE(lgamma_stirling_tile_init(); lgamma_stirling_tile(0))
    CASE(lgamma_stirling_float_tile_init(); lgamma_stirling_float_tile(0, 1, 0))
    CASE(lgamma_adjusted_tile_init(); lgamma_adjusted_tile(1, 2, 0, 0))
    CASE(polygamma_tile_init(); polygamma_tile(0, bits(1), bits(1)))
    CASE(polygamma_tile_init(); polygamma_tile(0, bits(3), bits(6)))
    CASE(softcap_tile_init(); softcap_tile(0, bits(2), bits(0.5)))
    CASE(tanh_derivative_tile_init(); tanh_derivative_tile(0))
    CASE(xielu_tile_init(); xielu_tile(0, kP, bits(2)))
    CASE(rdiv_tile_init(); rdiv_tile<RoundingMode::Trunc>(0, bits(5)))
    CASE(rdiv_tile_init(); rdiv_tile<RoundingMode::Floor>(0, bits(5)))
    CASE(rpow_tile_init(); rpow_tile(0, bits(2), VectorMode::RC))
    CASE(leaky_relu_tile_init(); leaky_relu_tile(0))
    CASE(gelu_tile_init(); gelu_tile(0))
    CASE(tanh_tile_init<true>(); tanh_tile<true>(0))
    CASE(exp_tile_init<true, bits(0.25)>(); exp_tile<true, true>(0, VectorMode::RC, 0x4000))
    CASE(exp_tile_init<false, bits(0.25)>(); exp_tile<false, false, InputClamping::None, 32>(0, VectorMode::None))
    CASE(commit(); sigmoid_tile_init_pack(); sigmoid_tile_pack(0))
    CASE(commit(); silu_tile_init_pack(); silu_tile_pack(0))
    CASE(commit(); tanh_tile_init_pack(); tanh_tile_pack(0))
    CASE(commit(); hardsigmoid_tile_init_pack(); hardsigmoid_tile_pack(0))
    CASE(commit(); exp_packthread_tile_init<true, bits(0.5)>(); exp_packthread_tile<true>(0))
    CASE(commit(); gelu_tile_init_pack<false>(); gelu_tile_pack<false>(0))
    CASE(commit(); gelu_tanh_tile_init_pack(); gelu_tanh_tile_pack(0))
    CASE(commit(); hardtanh_tile_init_pack(); hardtanh_tile_pack(0, bits(-1), kP))
    CASE(commit(); relu_max_tile_init_pack(); relu_max_tile_pack(0, kP))
    CASE(commit(); selu_tile_init_pack(); selu_tile_pack(0, kP, bits(2)))
    CASE(commit(); softplus_tile_init_pack(); softplus_tile_pack(0, bits(1), bits(1), bits(20)))
    CASE(fmod_int32_tile_init(); fmod_int32_tile(0, 1, 0))
    CASE(remainder_int32_tile_init(); remainder_int32_tile(0, 1, 0))
    CASE(remainder_uint32_tile_init(); remainder_uint32_tile(0, 1, 0))
    CASE(remainder_tile_uint32_init(); remainder_tile_uint32(0, 77))
    CASE(div_int32_floor_tile_init(); div_int32_floor_tile(0, 1, 0))
    CASE(div_int32_trunc_tile_init(); div_int32_trunc_tile(0, 1, 0))
    CASE(div_int32_tile_init(); div_int32_tile(0, odd(1), 0))
    CASE(gcd_tile_init(); gcd_tile(0, 1, 0))
    CASE(lcm_tile_init(); lcm_tile(0, 1, 0))
    CASE(nextafter_binary_tile_init(); nextafter_binary_tile<true>(real(odd(0)), real(1), 0); as_bits(0))
    CASE(nextafter_bf16_binary_tile_init(); nextafter_bf16_binary_tile(real(odd(0)), real(1), 0); as_bits(0))
    CASE(eq_int_tile_init<kI32>(); eq_int_tile<kI32>(0, 1, 0))
    CASE(ne_int_tile_init<kI32>(); ne_int_tile<kI32>(0, 1, 0))
    CASE(lt_int_tile_init<kI32>(); lt_int_tile<kI32>(0, 1, 0))
    CASE(gt_int_tile_init<kI32>(); gt_int_tile<kI32>(0, 1, 0))
    CASE(le_int_tile_init<kI32>(); le_int_tile<kI32>(0, 1, 0))
    CASE(ge_int_tile_init<kI32>(); ge_int_tile<kI32>(0, 1, 0))
    CASE(lt_int_tile_init<kU32>(); lt_int_tile<kU32>(0, 1, 0))
    CASE(binary_shift_tile_init(); binary_left_shift_tile<kI32>(0, 1, 0))
    CASE(binary_shift_tile_init(); binary_right_shift_tile<kI32>(0, 1, 0))
    CASE(binary_shift_tile_init(); binary_right_shift_tile<kU32>(0, 1, 0))
    CASE(binary_shift_tile_init(); binary_logical_right_shift_tile<kI32>(0, 1, 0))
    CASE(left_shift_tile_init(); left_shift_tile<kI32>(0, 13))
    CASE(left_shift_tile_init(); left_shift_tile<kU16>(0, 13))
    CASE(left_shift_tile_init(); left_shift_tile<kI32>(0, 32))
    CASE(right_shift_tile_init(); right_shift_tile<kI32>(0, 40))
    CASE(right_shift_tile_init(); right_shift_tile<kU32>(0, 2))
    CASE(sfpu_sum_int_init(); sfpu_add_int(0, 2))
    CASE(quant_tile_init(bits(3.25)); quant_tile(real(0), filled(1, 2), 0))
    CASE(requant_tile_init(bits(3.75)); requant_tile(0, filled(1, 2), 0))
    CASE(dequant_tile_init(kP); dequant_tile(0, filled(1, 2), 0))
    CASE(binary_max_uint32_tile_init(); binary_max_uint32_tile(0, 1, 0))
    CASE(unary_max_int32_tile_init(); unary_max_int32_tile(0, -2))
    CASE(unary_max_uint32_tile_init(); unary_max_uint32_tile(0, 3))
    CASE(binary_min_uint32_tile_init(); binary_min_uint32_tile(0, 1, 0))
    CASE(unary_min_int32_tile_init(); unary_min_int32_tile(0, -2))
    CASE(unary_min_uint32_tile_init(); unary_min_uint32_tile(0, 3))
    CASE(signbit_tile_int32_init(); signbit_tile_int32(0))
    CASE(clamp_tile_init(); clamp_tile_int32(0, -2, 77))
    CASE(eqz_tile_init(); eqz_tile_uint16(0))
    CASE(nez_tile_init(); nez_tile_uint16(0))
    CASE(relu_min_tile_init(); relu_min_tile_uint16(0, 3))
    CASE(relu_max_tile_init(); relu_max_tile_uint16(0, 3))
    CASE(eqz_tile_init(); eqz_tile_uint32(0))
    CASE(nez_tile_init(); nez_tile_uint32(0))
    CASE(relu_min_tile_init(); relu_min_tile_uint32(0, 3))
    CASE(relu_max_tile_init(); relu_max_tile_uint32(0, 3))
    CASE(relu_min_tile_init(); relu_min_tile_int32(0, -2))
    CASE(relu_max_tile_init(); relu_max_tile_int32(0, 77))
    CASE(rsub_unary_int32_tile_init(); rsub_unary_int32_tile(0, 77))
    CASE(rand_tile_init(7); rand_tile(0, bits(-1), bits(4)))
    CASE(rand_tile_init(7, 1); rand_tile(0, bits(-1), bits(4) /*stream 1*/))
    CASE(dropout_kernel_init(7); dropout_tile(0, 1 << 29, bits(2)))
#endif
    CASE(add_int_tile_init(); add_int_tile<kI32>(0, 1, 0))
    CASE(sub_int_tile_init(); sub_int_tile<kI32>(0, 1, 0))
    CASE(rsub_int_tile_init(); rsub_int_tile<kI32>(0, 1, 0))
    CASE(mul_int_tile_init<kI32>(); mul_int_tile<kI32>(0, 1, 0))
    CASE(binary_max_int32_tile_init(); binary_max_int32_tile(0, 1, 0))
    CASE(binary_min_int32_tile_init(); binary_min_int32_tile(0, 1, 0))
    CASE(binary_bitwise_tile_init(); bitwise_and_binary_tile<kI32>(0, 1, 0))
    CASE(bitwise_and_tile_init(); bitwise_and_tile<kI32>(0, 77))
    CASE(binary_bitwise_tile_init(); bitwise_or_binary_tile<kI32>(0, 1, 0))
    CASE(bitwise_or_tile_init(); bitwise_or_tile<kI32>(0, 77))
    CASE(binary_bitwise_tile_init(); bitwise_xor_binary_tile<kI32>(0, 1, 0))
    CASE(bitwise_xor_tile_init(); bitwise_xor_tile<kI32>(0, 77))
    CASE(bitwise_not_tile_init(); bitwise_not_tile(0))
    CASE(abs_tile_init(); abs_tile_int32(0))
    CASE(negative_tile_init(); negative_tile_int32(0))
    CASE(relu_tile_init(); relu_tile_int32(0))
    CASE(identity_tile_init(); identity_tile_uint32(0))
    CASE(binop_with_scalar_tile_init(); add_unary_tile_int32(0, 77))
    CASE(binop_with_scalar_tile_init(); sub_unary_tile_int32(0, 77))
    CASE(eqz_tile_init(); eqz_tile_int32(0))
    CASE(unary_eq_tile_init(); unary_eq_tile_int32(0, 3))
    CASE(nez_tile_init(); nez_tile_int32(0))
    CASE(unary_ne_tile_init(); unary_ne_tile_int32(0, 3))
    CASE(ltz_tile_init(); ltz_tile_int32(0))
    CASE(unary_lt_tile_init(); unary_lt_tile_int32(0, 3))
    CASE(lez_tile_init(); lez_tile_int32(0))
    CASE(unary_le_tile_init(); unary_le_tile_int32(0, 3))
    CASE(gtz_tile_init(); gtz_tile_int32(0))
    CASE(unary_gt_tile_init(); unary_gt_tile_int32(0, 3))
    CASE(gez_tile_init(); gez_tile_int32(0))
    CASE(unary_ge_tile_init(); unary_ge_tile_int32(0, 3))
    CASE(where_tile_init(); where_tile<kI32>(0, 1, 0, 0))
    CASE(fill_tile_init(); fill_tile_int<kI32>(0, 77))
    CASE(; cast<kI32, kF32>())
    CASE(; cast<kU32, kF32>())
    CASE(; cast<kI32, kU16>())
    CASE(; quarter<kI32>())
    CASE(; quarter<kU32>())
    CASE(; quarter<kU16>())
#ifndef KM_CUDA
    CASE(SFPU_UNARY_INIT(unused); _llk_math_eltwise_unary_sfpu_params_(staircase, 0))
    CASE(SFPU_UNARY_INIT(unused); _llk_math_eltwise_unary_sfpu_params_(take_apart, 0))
    CASE(SFPU_BINARY_INIT(unused); _llk_math_eltwise_binary_sfpu_params_(distance, 1, 2, 0))
    CASE(SFPU_UNARY_INIT(unused); _llk_math_eltwise_unary_sfpu_params_(scramble, 0))
#endif
    }
}
// clang-format on

void kernel_main() {
    init_sfpu(0, 16);
    cb_wait_front(0, 3);
    for (uint32_t index = 1; index <= get_arg_val<uint32_t>(0); index++) {
        cb_reserve_back(16, 1);
        acquire_dst();
        copy_block(0, 0, 0, 3);
        bool committed = false;
        apply(get_arg_val<uint32_t>(index),
              [&]() KM_LAMBDA { tile_regs_commit(), committed = true; });
        pack_tile(0, 16);
        committed ? tile_regs_release() : release_dst();
        cb_push_back(16, 1);
    }
    cb_pop_front(0, 3);
}
