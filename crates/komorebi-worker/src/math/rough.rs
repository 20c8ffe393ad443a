//! The helpers of the SFPU's approximate functions, by the methods of tt-metal 0.81 on a Blackhole.
//!
//! Each has the card's error, though not always its last bit. They have no branches, so that loops
//! over them vectorise.

use std::f32::consts::LOG2_E;

use super::functions::{erf, exp, larger, pick, softplus};

/// Where the pieces of a table of six lines end. A table of three has only the ends 1 and 2.
const ENDS: [f32; 5] = [0.5, 1.0, 1.5, 2.0, 3.0];

/// The value at `x`, which is not negative, of the line whose piece holds it.
#[inline(always)]
fn lines(x: f32, slopes_and_intercepts: [(f32, f32); 6]) -> f32 {
    let mut line = slopes_and_intercepts[0];
    for (end, &next) in ENDS.into_iter().zip(&slopes_and_intercepts[1..]) {
        line = (pick(x < end, line.0, next.0), pick(x < end, line.1, next.1));
    }
    line.0.mul_add(x.min(f32::MAX), line.1)
}

#[inline(always)]
pub fn rough_gelu(x: f32) -> f32 {
    let table = [
        (0.1928, -0.000_104_43),
        (0.4939, -0.1604),
        (0.6188, -0.2795),
        (0.6099, -0.2635),
        (0.5402, -0.1194),
        (0.5, 0.0),
    ];
    0.5 * x + lines(x.abs(), table)
}

#[inline(always)]
pub fn rough_tanh(x: f32) -> f32 {
    let table = [
        (0.961_914, 0.0),
        (0.576_172, 0.192_871),
        (0.287_109, 0.481_934),
        (0.096_436, 0.768_066),
        (0.039_062_5, 0.882_812_5),
        (0.0, 1.0),
    ];
    lines(x.abs(), table).copysign(x)
}

#[inline(always)]
pub fn rough_sigmoid(x: f32) -> f32 {
    let (near, middle, far) = ((0.226_562_5, 0.0), (0.265_625, -0.046_875), (0.0, 0.5));
    0.5 + lines(x.abs(), [near, near, middle, middle, far, far]).copysign(x)
}

/// About the top 17 bits of e^x as a single: its exponent, and a straight line for the fraction.
#[inline(always)]
fn top_bits_of_exp(x: f32) -> f32 {
    x.mul_add(256.0 * LOG2_E, 32_500.818).round()
}

#[inline(always)]
pub fn rough_exp(x: f32) -> f32 {
    let top = top_bits_of_exp(larger(x, -88.5)).abs().min(65_535.0);
    f32::from_bits((top as u32) << 15)
}

/// This stops growing just below 2, and is negative below -88.
#[inline(always)]
pub fn unclamped_exp(x: f32) -> f32 {
    let top = top_bits_of_exp(x);
    f32::from_bits((top.abs().min(32_767.0) as u32) << 15).copysign(top)
}

/// A table of 128 entries, each the reciprocal of the middle of its range, to 8 bits.
#[inline(always)]
pub fn rough_recip(x: f32) -> f32 {
    let middle = f32::from_bits(x.to_bits() & 0xFFFF_0000 | 0x8000);
    let entry = f32::from_bits((1.0 / middle).to_bits().wrapping_add(0x8000) & 0xFFFF_0000);
    pick((x == 0.0) | !x.is_finite(), 1.0 / x, entry)
}

/// A guess from the bits, and one step of Newton's method.
#[inline(always)]
pub fn rough_rsqrt(x: f32) -> f32 {
    let guess = f32::from_bits(0x5F0B_3892_u32.wrapping_sub(x.to_bits() >> 1));
    let better = guess * (x * guess).mul_add(-guess, 1.890_990_1);
    pick((x > 0.0) & x.is_finite(), better, 1.0 / x.sqrt())
}

/// A card has a quotient of polynomials, whose error is that of its rough reciprocal.
#[inline(always)]
pub fn rough_erf(x: f32) -> f32 {
    let square = (x * x).min(100.0);
    let divisor = square.mul_add(square.mul_add(0.137, 0.574), 1.0);
    (erf(x) * divisor * rough_recip(divisor)).clamp(-1.0, 1.0)
}

#[inline(always)]
pub fn rough_mish(x: f32) -> f32 {
    let power = exp(x);
    let inverse = rough_recip((power + 1.0).mul_add(power + 1.0, 1.0));
    let factor = pick(x < 0.0, power * (power + 2.0) * inverse, inverse.mul_add(-2.0, 1.0));
    pick(x < 8.0, x * factor, x)
}

#[inline(always)]
pub fn cut_softplus(x: f32) -> f32 {
    pick(x.abs() > 5.0, larger(x, 0.0), softplus(x))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::functions::{sigmoid, tanh};

    /// The largest of some errors from `low` to `high`.
    fn largest(low: f32, high: f32, error: impl Fn(f32) -> f32) -> f32 {
        let points = (0..=10_000).map(|step| low + (high - low) * step as f32 / 1e4);
        points.map(|x| error(x).abs()).fold(0.0, f32::max)
    }

    /// These are the errors in `docs/arithmetic.md`.
    #[test]
    fn each_approximation_has_its_error() {
        let gelu = |x: f32| 0.5 * x * (1.0 + erf(x / 2_f32.sqrt()));
        let errors = [
            ("gelu", 0.024, largest(-8.0, 8.0, |x| rough_gelu(x) - gelu(x))),
            ("tanh", 0.019, largest(-8.0, 8.0, |x| rough_tanh(x) - tanh(x))),
            ("sigmoid", 0.12, largest(-8.0, 8.0, |x| rough_sigmoid(x) - sigmoid(x))),
            ("erf", 0.006, largest(-8.0, 8.0, |x| rough_erf(x) - erf(x))),
            ("mish", 0.002, largest(-8.0, 8.0, |x| rough_mish(x) - x * tanh(softplus(x)))),
            ("exp", 0.032, largest(-80.0, 80.0, |x| rough_exp(x) / exp(x) - 1.0)),
            ("unclamped", 0.032, largest(-80.0, 0.7, |x| unclamped_exp(x) / exp(x) - 1.0)),
            ("recip", 0.006, largest(1.0, 4.0, |x| rough_recip(x) * x - 1.0)),
            ("rsqrt", 0.001, largest(1.0, 4.0, |x| rough_rsqrt(x) * x.sqrt() - 1.0)),
        ];
        let is_close = |&(_, limit, error): &(_, f32, f32)| (0.7 * limit..limit).contains(&error);
        assert!(errors.iter().all(is_close), "{errors:?}");
    }

    #[test]
    fn the_tables_give_a_cards_values() {
        assert!((rough_gelu(0.247) - 0.171).abs() < 1e-3);
        assert_eq!([rough_recip(1.0), cut_softplus(-6.0)], [0.996_093_75, 0.0]);
        assert!(unclamped_exp(-100.0) < 0.0 && unclamped_exp(5.0) < 2.0);
    }
}
