//! What each case of `tests/kernel_api_cases/vector.cpp` should give.

use std::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI, SQRT_2};

pub type Real = (&'static str, fn(f64, f64, f64) -> f64);
pub type Whole = (&'static str, fn(i32, i32) -> i32);

#[rustfmt::skip]
pub const REAL: &[Real] = &[
    ("exp_tile(0)", |x, _, _| x.exp()),
    ("exp2_tile(0)", |x, _, _| x.exp2()),
    ("expm1_tile(0)", |x, _, _| x.exp_m1()),
    ("log_tile(0)", |x, _, _| x.ln()),
    ("log1p_tile(0)", |x, _, _| x.ln_1p()),
    ("sqrt_tile(0)", |x, _, _| x.sqrt()),
    ("rsqrt_tile(0)", |x, _, _| 1.0 / x.sqrt()),
    ("recip_tile(0)", |x, _, _| 1.0 / x),
    ("cbrt_tile(0)", |x, _, _| x.cbrt()),
    ("square_tile(0)", |x, _, _| x * x),
    ("abs_tile(0)", |x, _, _| x.abs()),
    ("sign_tile(0)", |x, _, _| truth(x > 0.0) - truth(x < 0.0)),
    ("negative_tile(0)", |x, _, _| -x),
    ("identity_tile(0)", |x, _, _| x),
    ("tanh_tile(0)", |x, _, _| x.tanh()),
    ("tanhshrink_tile(0)", |x, _, _| x - x.tanh()),
    ("sigmoid_tile(0)", |x, _, _| sigmoid(x)),
    ("silu_tile(0)", |x, _, _| x * sigmoid(x)),
    ("gelu_tile<false>(0)", |x, _, _| 0.5 * x * (1.0 + erf(x / SQRT_2))),
    ("gelu_tanh_tile(0)", |x, _, _| gelu_tanh(x)),
    ("erf_tile<false>(0)", |x, _, _| erf(x)),
    ("erfc_tile(0)", |x, _, _| 1.0 - erf(x)),
    ("mish_tile<false>(0)", |x, _, _| x * x.exp().ln_1p().tanh()),
    ("hardsigmoid_tile(0)", |x, _, _| (x / 6.0 + 0.5).clamp(0.0, 1.0)),
    ("softsign_tile(0)", |x, _, _| x / (1.0 + x.abs())),
    ("relu_tile(0)", |x, _, _| x.max(0.0)),
    ("isinf_tile(0)", |x, _, _| truth(x.is_infinite())),
    ("isnan_tile(0)", |x, _, _| truth(x.is_nan())),
    ("isfinite_tile(0)", |x, _, _| truth(x.is_finite())),
    ("isposinf_tile(0)", |x, _, _| truth(x == f64::INFINITY)),
    ("isneginf_tile(0)", |x, _, _| truth(x == f64::NEG_INFINITY)),
    ("sin_tile(0)", |x, _, _| x.sin()),
    ("cos_tile(0)", |x, _, _| x.cos()),
    ("tan_tile(0)", |x, _, _| x.tan()),
    ("asin_tile(0)", |x, _, _| x.asin()),
    ("acos_tile(0)", |x, _, _| x.acos()),
    ("atan_tile(0)", |x, _, _| x.atan()),
    ("sinh_tile(0)", |x, _, _| x.sinh()),
    ("cosh_tile(0)", |x, _, _| x.cosh()),
    ("asinh_tile(0)", |x, _, _| x.asinh()),
    ("acosh_tile(0)", |x, _, _| x.acosh()),
    ("atanh_tile(0)", |x, _, _| x.atanh()),
    ("exp_tile<false, true>(0, VectorMode::RC, 0x3F00)", |x, _, _| (x / 2.0).exp()),
    ("floor_tile(0)", |x, _, _| x.floor()),
    ("ceil_tile(0)", |x, _, _| x.ceil()),
    ("trunc_tile(0)", |x, _, _| x.trunc()),
    ("frac_tile(0)", |x, _, _| x.fract()),
    ("round_tile(0, 0)", |x, _, _| x.round_ties_even()),
    ("log_with_base_tile(0, kP)", |x, _, _| x.ln() * 1.5),
    ("power_tile(0, kP)", |x, _, _| x.powf(1.5)),
    ("rpow_tile(0, kP)", |x, _, _| 1.5_f64.powf(x)),
    ("rdiv_tile(0, kP)", |x, _, _| 1.5 / x),
    ("rsub_tile(0, kP)", |x, _, _| 1.5 - x),
    ("heaviside_tile(0, kP)", |x, _, _| if x == 0.0 { 1.5 } else { truth(x > 0.0) }),
    ("unary_max_tile(0, kP)", |x, _, _| x.max(1.5)),
    ("unary_min_tile(0, kP)", |x, _, _| x.min(1.5)),
    ("relu_min_tile(0, kP)", |x, _, _| x.max(1.5)),
    ("relu_max_tile(0, kP)", |x, _, _| x.clamp(0.0, 1.5)),
    ("leaky_relu_tile(0, kP)", |x, _, _| if x < 0.0 { 1.5 * x } else { x }),
    ("prelu_tile(0, kP)", |x, _, _| if x < 0.0 { 1.5 * x } else { x }),
    ("elu_tile(0, kP)", |x, _, _| elu(x, 1.5)),
    ("softshrink_tile(0, kP)", |x, _, _| x - x.clamp(-1.5, 1.5)),
    ("hardshrink_tile(0, kP)", |x, _, _| x * truth(x.abs() > 1.5)),
    ("power_iterative_tile(0, 3)", |x, _, _| x.powi(3)),
    ("add_unary_tile(0, kP)", |x, _, _| x + 1.5),
    ("sub_unary_tile(0, kP)", |x, _, _| x - 1.5),
    ("mul_unary_tile(0, kP)", |x, _, _| x * 1.5),
    ("div_unary_tile(0, kP)", |x, _, _| x * 1.5),
    ("rsub_unary_tile(0, kP)", |x, _, _| 1.5 - x),
    ("selu_tile(0, kP, bits(2))", |x, _, _| 1.5 * elu(x, 2.0)),
    ("celu_tile(0, bits(2), bits(0.5))", |x, _, _| 2.0 * elu(x / 2.0, 1.0)),
    ("softplus_tile(0, bits(2), bits(0.5), bits(6))", |x, _, _| if x.abs() > 2.5 { x.max(0.0) } else { (2.0 * x).exp().ln_1p() / 2.0 }),
    ("clamp_tile(0, bits(-1), kP)", |x, _, _| x.clamp(-1.0, 1.5)),
    ("hardtanh_tile(0, bits(-1), kP)", |x, _, _| x.clamp(-1.0, 1.5)),
    ("threshold_tile(0, kP, bits(9))", |x, _, _| if x <= 1.5 { 9.0 } else { x }),
    ("eqz_tile(0)", |x, _, _| truth(x == 0.0)),
    ("unary_eq_tile(0, kP)", |x, _, _| truth(x == 1.5)),
    ("eq_binary_tile(0, 1, 0)", |x, y, _| truth(x == y)),
    ("nez_tile(0)", |x, _, _| truth(x != 0.0)),
    ("unary_ne_tile(0, kP)", |x, _, _| truth(x != 1.5)),
    ("ne_binary_tile(0, 1, 0)", |x, y, _| truth(x != y)),
    ("ltz_tile(0)", |x, _, _| truth(x < 0.0)),
    ("unary_lt_tile(0, kP)", |x, _, _| truth(x < 1.5)),
    ("lt_binary_tile(0, 1, 0)", |x, y, _| truth(x < y)),
    ("lez_tile(0)", |x, _, _| truth(x <= 0.0)),
    ("unary_le_tile(0, kP)", |x, _, _| truth(x <= 1.5)),
    ("le_binary_tile(0, 1, 0)", |x, y, _| truth(x <= y)),
    ("gtz_tile(0)", |x, _, _| truth(x > 0.0)),
    ("unary_gt_tile(0, kP)", |x, _, _| truth(x > 1.5)),
    ("gt_binary_tile(0, 1, 0)", |x, y, _| truth(x > y)),
    ("gez_tile(0)", |x, _, _| truth(x >= 0.0)),
    ("unary_ge_tile(0, kP)", |x, _, _| truth(x >= 1.5)),
    ("ge_binary_tile(0, 1, 0)", |x, y, _| truth(x >= y)),
    ("add_binary_tile(0, 1, 0)", |x, y, _| x + y),
    ("sub_binary_tile(0, 1, 0)", |x, y, _| x - y),
    ("rsub_binary_tile(0, 1, 0)", |x, y, _| y - x),
    ("mul_binary_tile(0, 1, 0)", |x, y, _| x * y),
    ("div_binary_tile(0, 1, 0)", |x, y, _| x / y),
    ("power_binary_tile(0, 1, 0)", |x, y, _| x.powf(y)),
    ("add_binary_tile<DstRoundingMode::NearestEven>(0, 1, 0)", |x, y, _| x + y),
    ("sub_binary_tile<DstRoundingMode::NearestEven>(0, 1, 0)", |x, y, _| x - y),
    ("binary_max_tile(0, 1, 0)", |x, y, _| x.max(y)),
    ("binary_min_tile(0, 1, 0)", |x, y, _| x.min(y)),
    ("where_tile<kF32>(0, 1, 2, 0)", |x, y, z| if x != 0.0 { y } else { z }),
    ("logical_not_tile<kF32>(0)", |x, _, _| truth(x == 0.0)),
    ("lerp_tile<kF32>(0, 1, 2, 0)", |x, y, z| x + z * (y - x)),
    ("mac_tile<kF32>(0, 1, 2, 0)", |x, y, z| x * y + z),
    ("addcmul_tile<kF32>(0, 1, 2, 0, kP)", |x, y, z| x + 1.5 * y * z),
    ("addcdiv_tile<kF32>(0, 1, 2, 0, kP)", |x, y, z| x + 1.5 * y / z),
    ("snake_beta_tile<kF32>(0, 1, 2, 0)", |x, y, z| x + (y * x).sin().powi(2) / z),
    ("mask_tile(0, 1)", |x, y, _| x * truth(y != 0.0)),
    ("mask_posinf_tile(0, 1)", |x, y, _| if y == 0.0 { f64::INFINITY } else { x }),
    ("copy_dest_values<kF32>(2, 0)", |_, _, z| z),
    ("fill_tile(0, 1.5f)", |_, _, _| 1.5),
    ("fill_tile_bitcast(0, kP)", |_, _, _| 1.5),
    ("_llk_math_eltwise_unary_sfpu_params_(staircase, 0)", |x, _, _| staircase(x)),
    ("_llk_math_eltwise_unary_sfpu_params_(take_apart, 0)", |x, _, _| take_apart(x)),
    ("_llk_math_eltwise_binary_sfpu_params_(distance, 1, 2, 0)", |_, y, z| (y - z).abs()),
];

#[rustfmt::skip]
pub const WHOLE: &[Whole] = &[
    ("add_int_tile<kI32>(0, 1, 0)", |a, b| a + b),
    ("sub_int_tile<kI32>(0, 1, 0)", |a, b| a - b),
    ("rsub_int_tile<kI32>(0, 1, 0)", |a, b| b - a),
    ("mul_int_tile<kI32>(0, 1, 0)", |a, b| a.wrapping_mul(b)),
    ("binary_max_int32_tile(0, 1, 0)", |a, b| a.max(b)),
    ("binary_min_int32_tile(0, 1, 0)", |a, b| a.min(b)),
    ("bitwise_and_binary_tile<kI32>(0, 1, 0)", |a, b| a & b),
    ("bitwise_and_tile<kI32>(0, 77)", |a, _| a & 77),
    ("bitwise_or_binary_tile<kI32>(0, 1, 0)", |a, b| a | b),
    ("bitwise_or_tile<kI32>(0, 77)", |a, _| a | 77),
    ("bitwise_xor_binary_tile<kI32>(0, 1, 0)", |a, b| a ^ b),
    ("bitwise_xor_tile<kI32>(0, 77)", |a, _| a ^ 77),
    ("bitwise_not_tile(0)", |a, _| !a),
    ("abs_tile_int32(0)", |a, _| a.abs()),
    ("negative_tile_int32(0)", |a, _| -a),
    ("relu_tile_int32(0)", |a, _| a.max(0)),
    ("identity_tile_uint32(0)", |a, _| a),
    ("add_unary_tile_int32(0, 77)", |a, _| a + 77),
    ("sub_unary_tile_int32(0, 77)", |a, _| a - 77),
    ("eqz_tile_int32(0)", |a, _| i32::from(a == 0)),
    ("unary_eq_tile_int32(0, 3)", |a, _| i32::from(a == 3)),
    ("nez_tile_int32(0)", |a, _| i32::from(a != 0)),
    ("unary_ne_tile_int32(0, 3)", |a, _| i32::from(a != 3)),
    ("ltz_tile_int32(0)", |a, _| i32::from(a < 0)),
    ("unary_lt_tile_int32(0, 3)", |a, _| i32::from(a < 3)),
    ("lez_tile_int32(0)", |a, _| i32::from(a <= 0)),
    ("unary_le_tile_int32(0, 3)", |a, _| i32::from(a <= 3)),
    ("gtz_tile_int32(0)", |a, _| i32::from(a > 0)),
    ("unary_gt_tile_int32(0, 3)", |a, _| i32::from(a > 3)),
    ("gez_tile_int32(0)", |a, _| i32::from(a >= 0)),
    ("unary_ge_tile_int32(0, 3)", |a, _| i32::from(a >= 3)),
    ("where_tile<kI32>(0, 1, 0, 0)", |a, b| if a != 0 { b } else { a }),
    ("fill_tile_int<kI32>(0, 77)", |_, _| 77),
    ("cast<kI32, kF32>()", |a, _| (a as f32).to_bits() as i32),
    ("cast<kU32, kF32>()", |a, _| (a as u32 as f32).to_bits() as i32),
    ("cast<kI32, kU16>()", |a, _| a.clamp(0, 65535)),
    ("quarter<kI32>()", |a, _| a / 4),
    ("quarter<kU32>()", |a, _| (a / 4).max(0)),
    ("quarter<kU16>()", |a, _| ((a + 2) / 4).clamp(0, 65535)),
    ("_llk_math_eltwise_unary_sfpu_params_(scramble, 0)", |a, _| if a < 0 { !a >> 1 } else { (a << 2 ^ 5) + 1 }),
];

fn truth(holds: bool) -> f64 {
    holds.into()
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn elu(x: f64, alpha: f64) -> f64 {
    if x > 0.0 { x } else { alpha * x.exp_m1() }
}

pub fn gelu_tanh(x: f64) -> f64 {
    0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

/// By the series whose terms are all positive.
pub fn erf(x: f64) -> f64 {
    let x = x.clamp(-6.0, 6.0);
    let terms = (1..150).scan(x, |term, n| {
        *term *= 2.0 * x * x / f64::from(2 * n + 1);
        Some(*term)
    });
    FRAC_2_SQRT_PI * (-x * x).exp() * (x + terms.sum::<f64>())
}

fn staircase(x: f64) -> f64 {
    match x {
        ..-1.0 => -x,
        _ if x >= 2.0 || x == 0.0 => 1.0,
        _ => x / 2.0 + 8.0 * truth(x > 0.5),
    }
}

fn take_apart(x: f64) -> f64 {
    let exponent = x.abs().log2().floor();
    if x == 0.0 { 128.0 } else { x / exponent.exp2() + exponent.abs() }
}
