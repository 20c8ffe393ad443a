//! What the cases of `tests/kernel_api_cases/vector.cpp` for `sfpu_more.def` should give.

use std::f64::consts::{PI, SQRT_2};

use super::functions::{Real, Whole, erf, gelu_tanh};

#[rustfmt::skip]
pub const MORE_REAL: &[Real] = &[
    ("atan2_binary_tile(0, 1, 0)", |x, y, _| x.atan2(y)),
    ("fmod_binary_tile(0, 1, 0)", |x, y, _| x % y),
    ("remainder_binary_tile(0, 1, 0)", |x, y, _| x - (x / y).floor() * y),
    ("clamped_silu_glu_tile(twice(0), twice(1), 0)", |x, y, _| silu((2.0 * x).min(10.0)) * (2.0 * y).clamp(-10.0, 10.0)),
    ("situ_glu_tile(0, 1, 0)", |x, y, _| 4.0 * (x / 4.0).tanh() / (1.0 + (-x).exp()) * 25.0 * (y / 25.0).tanh()),
    ("isclose_binary_tile(0, 1, 0, bits(0.25), bits(0.5))", |x, y, _| ((x - y).abs() <= 0.5 + 0.25 * y.abs()).into()),
    ("isclose_binary_tile<true>(nan_if_negative(0), nan_if_negative(1), 0, 0, 0)", |x, y, _| (x == y || x < 0.0 && y < 0.0).into()),
    ("logaddexp_binary_tile(0, 1, 0)", |x, y, _| (x.exp() + y.exp()).ln()),
    ("logaddexp2_binary_tile(0, 1, 0)", |x, y, _| (x.exp2() + y.exp2()).log2()),
    ("logsigmoid_tile(0, 1, 0)", |x, y, _| if x > 4.0 { -y } else { -(-x).exp().ln_1p() }),
    ("xlogy_binary_tile(0, 1, 0)", |x, y, _| x * y.ln()),
    ("signbit_tile(0)", |x, _, _| x.is_sign_negative().into()),
    ("digamma_tile(0)", |x, _, _| digamma(x)),
    ("erfinv_tile(0)", |x, _, _| erfinv(x)),
    ("fmod_tile(0)", |x, _, _| x % 1.5),
    ("remainder_tile(0)", |x, _, _| x - (x / -1.5).floor() * -1.5),
    ("gelu_derivative_tile(0)", |x, _, _| (gelu(x + 1e-5) - gelu(x - 1e-5)) / 2e-5),
    ("hardmish_tile(0)", |x, _, _| x * (x + 2.0).clamp(0.0, 2.0) / 2.0),
    ("i0_tile(0)", |x, _, _| bessel(0.0, x)),
    ("i1_tile(0)", |x, _, _| bessel(1.0, x)),
    ("lgamma_stirling_tile(0)", |x, _, _| lgamma(x.max(1.0 - x))),
    ("lgamma_stirling_float_tile(0, 1, 0)", |x, y, _| lgamma_from_log(x.max(1.0 - x), y)),
    ("lgamma_adjusted_tile(1, 2, 0, 0)", |x, y, z| if x < 0.5 { PI.ln() - z - y } else { y }),
    ("polygamma_tile(0, bits(1), bits(1))", |x, _, _| zeta(2, x)),
    ("polygamma_tile(0, bits(3), bits(6))", |x, _, _| 6.0 * zeta(4, x)),
    ("softcap_tile(0, bits(2), bits(0.5))", |x, _, _| 2.0 * (x / 2.0).tanh()),
    ("tanh_derivative_tile(0)", |x, _, _| x.cosh().powi(-2)),
    ("xielu_tile(0, kP, bits(2))", |x, _, _| x / 2.0 + if x > 0.0 { 1.5 * x * x } else { 2.0 * (x.min(-1e-6).exp_m1() - x) }),
    ("rdiv_tile<RoundingMode::Trunc>(0, bits(5))", |x, _, _| f64::from(5.0 / x as f32).trunc()),
    ("rdiv_tile<RoundingMode::Floor>(0, bits(5))", |x, _, _| f64::from(5.0 / x as f32).floor()),
    ("rpow_tile(0, bits(2), VectorMode::RC)", |x, _, _| x.exp2()),
    ("leaky_relu_tile(0)", |x, _, _| x.max(0.0)),
    ("exp_tile<false, false, InputClamping::None, 32>(0, VectorMode::None)", |x, _, _| x.exp()),
    ("sigmoid_tile_pack(0)", |x, _, _| 1.0 / (1.0 + (-x).exp())),
    ("silu_tile_pack(0)", |x, _, _| silu(x)),
    ("tanh_tile_pack(0)", |x, _, _| x.tanh()),
    ("hardsigmoid_tile_pack(0)", |x, _, _| (x / 6.0 + 0.5).clamp(0.0, 1.0)),
    ("gelu_tile_pack<false>(0)", |x, _, _| gelu(x)),
    ("gelu_tanh_tile_pack(0)", |x, _, _| gelu_tanh(x)),
    ("hardtanh_tile_pack(0, bits(-1), kP)", |x, _, _| x.clamp(-1.0, 1.5)),
    ("relu_max_tile_pack(0, kP)", |x, _, _| x.clamp(0.0, 1.5)),
    ("selu_tile_pack(0, kP, bits(2))", |x, _, _| if x > 0.0 { 1.5 * x } else { 3.0 * x.exp_m1() }),
    ("softplus_tile_pack(0, bits(1), bits(1), bits(20))", |x, _, _| if x.abs() > 5.0 { x.max(0.0) } else { x.exp().ln_1p() }),
];

/// Approximate calls, each off by 1% to 3.5% of the larger of 1 and the true value.
#[rustfmt::skip]
pub const ROUGH: &[Real] = &[
    ("gelu_tile(0)", |x, _, _| gelu(x)),
    ("tanh_tile<true>(0)", |x, _, _| x.tanh()),
    ("exp_tile<true, true>(0, VectorMode::RC, 0x4000)", |x, _, _| (x / 4.0).exp()),
    ("exp_packthread_tile<true>(0)", |x, _, _| (x / 2.0).exp()),
];

#[rustfmt::skip]
pub const MORE_WHOLE: &[Whole] = &[
    ("fmod_int32_tile(0, 1, 0)", |a, b| a.checked_rem(b).unwrap_or(a)),
    ("remainder_int32_tile(0, 1, 0)", |a, b| a - floor_quotient(a, b) * b),
    ("remainder_uint32_tile(0, 1, 0)", |a, b| (a as u32).checked_rem(b as u32).map_or(a, |rest| rest as i32)),
    ("remainder_tile_uint32(0, 77)", |a, _| (a as u32 % 77) as i32),
    ("div_int32_floor_tile(0, 1, 0)", floor_quotient),
    ("div_int32_trunc_tile(0, 1, 0)", |a, b| a.checked_div(b).unwrap_or(0)),
    ("div_int32_tile(0, odd(1), 0)", |a, b| bits(a as f32 / (b | 1) as f32)),
    ("gcd_tile(0, 1, 0)", gcd),
    ("lcm_tile(0, 1, 0)", |a, b| a.abs().wrapping_mul(b.abs() / gcd(a, b).max(1))),
    ("nextafter_binary_tile<true>(real(odd(0)), real(1), 0)", |a, b| next_after(a | 1, b, 1)),
    ("nextafter_bf16_binary_tile(real(odd(0)), real(1), 0)", |a, b| next_after(a | 1, b, 1 << 16)),
    ("eq_int_tile<kI32>(0, 1, 0)", |a, b| (a == b).into()),
    ("ne_int_tile<kI32>(0, 1, 0)", |a, b| (a != b).into()),
    ("lt_int_tile<kI32>(0, 1, 0)", |a, b| (a < b).into()),
    ("gt_int_tile<kI32>(0, 1, 0)", |a, b| (a > b).into()),
    ("le_int_tile<kI32>(0, 1, 0)", |a, b| (a <= b).into()),
    ("ge_int_tile<kI32>(0, 1, 0)", |a, b| (a >= b).into()),
    ("lt_int_tile<kU32>(0, 1, 0)", |a, b| ((a as u32) < b as u32).into()),
    ("binary_left_shift_tile<kI32>(0, 1, 0)", |a, b| a.checked_shl(b as u32).unwrap_or(0)),
    ("binary_right_shift_tile<kI32>(0, 1, 0)", |a, b| a.checked_shr(b as u32).unwrap_or(0)),
    ("binary_right_shift_tile<kU32>(0, 1, 0)", |a, b| (a as u32 >> (b as u32).min(31)) as i32),
    ("binary_logical_right_shift_tile<kI32>(0, 1, 0)", |a, b| (a as u32).checked_shr(b as u32).unwrap_or(0) as i32),
    ("left_shift_tile<kI32>(0, 13)", |a, _| a << 13),
    ("left_shift_tile<kU16>(0, 13)", |a, _| a << 13 & 0xFFFF),
    ("left_shift_tile<kI32>(0, 32)", |_, _| 0),
    ("right_shift_tile<kI32>(0, 40)", |a, _| a >> 31),
    ("right_shift_tile<kU32>(0, 2)", |a, _| (a as u32 >> 2) as i32),
    ("sfpu_add_int(0, 2)", |a, b| a + b),
    ("quant_tile(real(0), filled(1, 2), 0)", |a, _| (2 * a + 3).clamp(-127, 127)),
    ("requant_tile(0, filled(1, 2), 0)", |a, _| (2 * a + 4).clamp(-127, 127)),
    ("dequant_tile(0, filled(1, 2), 0)", |a, _| bits(2.0 * (a as f32 + 1.5))),
    ("binary_max_uint32_tile(0, 1, 0)", |a, b| (a as u32).max(b as u32) as i32),
    ("unary_max_int32_tile(0, -2)", |a, _| a.max(-2)),
    ("unary_max_uint32_tile(0, 3)", |a, _| (a as u32).max(3) as i32),
    ("binary_min_uint32_tile(0, 1, 0)", |a, b| (a as u32).min(b as u32) as i32),
    ("unary_min_int32_tile(0, -2)", |a, _| a.min(-2)),
    ("unary_min_uint32_tile(0, 3)", |a, _| (a as u32).min(3) as i32),
    ("signbit_tile_int32(0)", |a, _| (a < 0).into()),
    ("clamp_tile_int32(0, -2, 77)", |a, _| a.clamp(-2, 77)),
    ("eqz_tile_uint16(0)", |a, _| (a == 0).into()),
    ("nez_tile_uint16(0)", |a, _| (a != 0).into()),
    ("relu_min_tile_uint16(0, 3)", |a, _| (a as u32).max(3) as i32),
    ("relu_max_tile_uint16(0, 3)", |a, _| (a as u32).min(3) as i32),
    ("eqz_tile_uint32(0)", |a, _| (a == 0).into()),
    ("nez_tile_uint32(0)", |a, _| (a != 0).into()),
    ("relu_min_tile_uint32(0, 3)", |a, _| (a as u32).max(3) as i32),
    ("relu_max_tile_uint32(0, 3)", |a, _| (a as u32).min(3) as i32),
    ("relu_min_tile_int32(0, -2)", |a, _| a.max(-2)),
    ("relu_max_tile_int32(0, 77)", |a, _| a.clamp(0, 77)),
    ("rsub_unary_int32_tile(0, 77)", |a, _| 77 - a),
];

/// Two streams of one seed, and a dropout.
pub const RANDOM: [(&str, ()); 3] = [
    ("rand_tile(0, bits(-1), bits(4))", ()),
    ("rand_tile(0, bits(-1), bits(4) /*stream 1*/)", ()),
    ("dropout_tile(0, 1 << 29, bits(2))", ()),
];

fn silu(x: f64) -> f64 {
    x / (1.0 + (-x).exp())
}

fn gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + erf(x / SQRT_2))
}

/// By bisection.
fn erfinv(y: f64) -> f64 {
    if y.abs() >= 1.0 {
        return if y.abs() == 1.0 { y * f64::INFINITY } else { f64::NAN };
    }
    (0..28).fold(0.0, |x, step| x + (y - erf(x)).signum() * 2.0 / f64::from(1 << step))
}

/// The mean of `exp(x cos t) cos(order t)` over a turn.
fn bessel(order: f64, x: f64) -> f64 {
    let angles = (0..48).map(|step| f64::from(step) * PI / 24.0);
    angles.map(|t| (x * t.cos()).exp() * (order * t).cos()).sum::<f64>() / 48.0
}

/// For a positive number, from Euler's integral over the logarithm of its variable.
fn lgamma(z: f64) -> f64 {
    let points = (-200..25).map(|step| f64::from(step) / 5.0);
    (points.map(|u| (z * u - u.exp()).exp()).sum::<f64>() / 5.0).ln()
}

fn lgamma_from_log(z: f64, log: f64) -> f64 {
    let uses_it = z >= 0.51 && (z - 1.0).abs() > 0.25 && (z - 2.0).abs() > 0.25;
    lgamma(z) + if uses_it { (z - 0.5) * (log - z.ln()) } else { 0.0 }
}

/// 300 terms, and the rest as an integral.
fn digamma(x: f64) -> f64 {
    if x < 0.0 && x.fract() == 0.0 {
        return f64::NAN;
    }
    let end = x + 299.5;
    end.ln() + 1.0 / (24.0 * end * end) - (0..300).map(|k| 1.0 / (x + f64::from(k))).sum::<f64>()
}

/// Likewise.
fn zeta(power: i32, x: f64) -> f64 {
    let rest = (x + 299.5).powi(1 - power) / f64::from(power - 1);
    rest + (0..300).map(|k| (x + f64::from(k)).powi(-power)).sum::<f64>()
}

fn bits(x: f32) -> i32 {
    x.to_bits() as i32
}

/// The emulator's quotient for a divisor of zero is zero.
fn floor_quotient(a: i32, b: i32) -> i32 {
    if b == 0 { 0 } else { (f64::from(a) / f64::from(b)).floor() as i32 }
}

fn gcd(a: i32, b: i32) -> i32 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

fn next_after(from: i32, to: i32, step: i32) -> i32 {
    bits(from as f32) + step * (to - from).signum() * from.signum()
}
