//! The distance from an expected value, and the typical size of those, of which a tolerance is a share.
//!
//! This module is public only so that `kmr` can use it.

/// A mask has at least this binary exponent, which -1e4 has.
const MIN_MASK_EXPONENT: i32 = 13;
/// How many lower exponents than the largest mask's count as the same mask.
const MASK_SPREAD: i32 = 2;
/// The exponent of all other values is lower than a mask's by at least this.
const MASK_GAP: i32 = 9;

const BIAS: i32 = f64::MAX_EXP - 1;

/// The finite values that have one binary exponent. Zeros and denormals have the lowest.
#[derive(Clone, Copy)]
struct Binade {
    exponent: i32,
    count: usize,
    /// In units of the square of [`power_of_two`], so that nothing overflows or underflows.
    squares: f64,
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + BIAS) as u64) << 52)
}

/// The root mean square of the finite values, without masks.
///
/// Masks are huge values, such as -1e30, that stand far above all others. They would otherwise widen
/// every other element's tolerance until anything passed. For masks and zeros alone, the result is 1.
pub fn typical_size(values: impl Iterator<Item = f64>) -> f64 {
    let empty = |exponent| Binade { exponent, count: 0, squares: 0.0 };
    let mut binades = Vec::from_iter((1 - BIAS..=BIAS).map(empty));
    for size in values.filter(|value| value.is_finite()).map(f64::abs) {
        let binade = &mut binades[((size.to_bits() >> 52) as usize).saturating_sub(1)];
        binade.count += 1;
        binade.squares += (size / power_of_two(binade.exponent)).powi(2);
    }
    binades.retain(|binade| binade.count > 0);

    let mut kept = &binades[..];
    while let Some(largest) = kept.last().filter(|it| it.exponent >= MIN_MASK_EXPONENT) {
        match kept.iter().rposition(|it| it.exponent < largest.exponent - MASK_SPREAD) {
            Some(next) if kept[next].exponent <= largest.exponent - MASK_GAP => {
                kept = &kept[..=next];
            }
            _ => break,
        }
    }
    let unit = kept.last().map_or(1.0, |largest| power_of_two(largest.exponent));
    let in_units = |it: &Binade| it.squares * (power_of_two(it.exponent) / unit).powi(2);
    let squares: f64 = kept.iter().map(in_units).sum();
    let count: usize = kept.iter().map(|it| it.count).sum();
    if squares == 0.0 && kept.len() < binades.len() {
        return 1.0;
    }
    unit * (squares / count.max(1) as f64).sqrt()
}

/// Two NaNs count as equal, and a NaN is infinitely far from any number.
pub fn distance(a: f64, b: f64) -> f64 {
    match (a - b).abs() {
        _ if a == b || a.is_nan() && b.is_nan() => 0.0,
        distance if distance.is_nan() => f64::INFINITY,
        distance => distance,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size(values: &[f64]) -> f64 {
        typical_size(values.iter().copied())
    }

    #[test]
    fn a_nan_or_an_infinity_is_near_only_to_its_like() {
        for odd in [f64::NAN, f64::INFINITY] {
            assert_eq!(distance(odd, odd), 0.0);
            assert_eq!([distance(odd, 1.0), distance(1.0, odd)], [f64::INFINITY; 2]);
        }
        assert_eq!(distance(-1.0, 0.5), 1.5);
    }

    #[test]
    fn it_is_the_root_mean_square_of_the_finite_values_at_any_scale() {
        for scale in [1e-309, 1e-300, 1.0, 1e300] {
            let values = [0.01, 3.0, f64::NAN, -4.0, f64::INFINITY, 0.1].map(|value| value * scale);
            assert!((size(&values) / scale - 6.252525_f64.sqrt()).abs() < 1e-9, "{scale}");
        }
        assert_eq!([size(&[]), size(&[0.0]), size(&[1e30, -1e30])], [0.0, 0.0, 1e30]);
    }

    #[test]
    fn masks_of_any_number_and_level_are_left_out() {
        for mask in [-1e4, -1e9, -1e30, f64::from(f32::MAX), f64::MIN] {
            assert_eq!(size(&[mask, 0.5, mask, mask / 1.1, -0.5, mask]), 0.5, "{mask}");
            assert_eq!(size(&[mask, 0.0]), 1.0);
        }
        assert_eq!(size(&[-1e30, -2e9, -1e9, 0.5]), 0.5);
    }

    #[test]
    fn sums_that_cancel_beside_ordinary_values_keep_the_size_of_those() {
        assert_eq!(size(&[100.0, 1e-15, -1e-16, 0.0]), 50.0);
    }
}
