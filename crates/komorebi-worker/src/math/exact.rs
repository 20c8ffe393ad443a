//! The matrix unit, bit for bit.
//!
//! It is a fixed-point machine. A phase multiplies 5 bits of SrcA by 7 bits of SrcB; the products
//! of a group of 8 are aligned to the largest exponent among them and summed; two such sums and
//! the register are aligned again, added and rounded. Exponent 255 is an ordinary one. Operands
//! come from the unpacker, so none is denormal.
//!
//! Everything is written lane by lane without branches, for the compiler to vectorise.

use komorebi_tile::{FACE, TILE};

use super::bits::{EXPONENT, SIGN};
use super::{Isa, Mode, Tile};

/// Products that are aligned together.
const GROUP: usize = 8;

/// The exponent of a zero operand: no product with it has a positive exponent.
const ABSENT: i32 = -512;

/// `units` x 2^(`exponent` - 127 - 10).
#[derive(Clone, Copy)]
struct Term {
    units: i32,
    exponent: i32,
}

impl Term {
    const ZERO: Self = Self { units: 0, exponent: 0 };

    /// A sum of products in `phase`, given the sum of the operands' biased exponents.
    #[inline(always)]
    fn of_products(units: i32, exponents: i32, phase: u32) -> Self {
        let exponent = exponents - 127 - [0, 5, 7, 12][phase as usize % 4];
        Self { units: if exponent > 0 { units } else { 0 }, exponent: exponent.max(0) }
    }
}

#[inline(always)]
fn exponent(value: f32) -> i32 {
    match (value.to_bits() & EXPONENT) >> 23 {
        0 => ABSENT,
        biased => biased as i32,
    }
}

/// The 24 bits of a significand; none for zero and denormals.
#[inline(always)]
fn significand(value: f32) -> i32 {
    if value.to_bits() & EXPONENT == 0 { 0 } else { (value.to_bits() & 0x7F_FFFF | 1 << 23) as i32 }
}

/// All ones for a negative value.
#[inline(always)]
fn sign(value: f32) -> i32 {
    value.to_bits() as i32 >> 31
}

#[inline(always)]
fn signed(magnitude: i32, sign: i32) -> i32 {
    (magnitude ^ sign) - sign
}

/// The 5 bits of SrcA that `phase` multiplies.
#[inline(always)]
fn digit_a(value: f32, phase: u32) -> i32 {
    significand(value) >> if phase & 1 == 0 { 19 } else { 14 } & 0x1F
}

/// The 7 bits of SrcB that `phase` multiplies.
#[inline(always)]
fn digit_b(value: f32, phase: u32) -> i32 {
    if phase & 2 == 0 { significand(value) >> 17 } else { significand(value) >> 10 & 0x78 }
}

/// Divides by 2^`places`, with ties towards plus infinity.
#[inline(always)]
fn shift_rounding(value: i32, places: i32) -> i32 {
    (((value << 1) >> (places as u32).min(31)) + 1) >> 1
}

/// Adds two terms to a register.
#[inline(always)]
fn accumulate(old: f32, first: Term, second: Term, fp32_registers: bool) -> f32 {
    let old_exponent = exponent(old).max(0);
    let top = old_exponent.max(first.exponent).max(second.exponent);
    let (half, kept) = if fp32_registers { (0, !0) } else { (1 << 12, !0 << 13) };
    let align = |value, exponent| (shift_rounding(value, top - exponent) + half) & kept;
    let sum = signed(align(significand(old), old_exponent), sign(old))
        + align(first.units << 13, first.exponent)
        + align(second.units << 13, second.exponent);

    // Without a one beside the leading one, the conversion cannot round up to the next power of 2.
    let magnitude = sum.abs();
    let leading = (((magnitude & !(magnitude >> 1) | 1) as f32).to_bits() >> 23) as i32 - 127;
    let normal = (magnitude as u32) << ((30 - leading) & 31);
    let (half, kept) = if fp32_registers { (1 << 6, !0) } else { (1 << 22, !0 << 16) };
    let rounded = (normal + half) >> 7 & kept;
    let biased = top + leading - 23 + (rounded >> 24) as i32;
    let bits = if biased >= 255 { EXPONENT } else { (biased as u32) << 23 | rounded & 0x7F_FFFF };
    f32::from_bits(if sum == 0 || biased <= 0 { 0 } else { sum as u32 & SIGN | bits })
}

/// `dst += a + b` or `a - b`. The smaller operand is first rounded to the larger one's 11 bits.
pub fn add(isa: Isa, mode: Mode, subtract: bool, a: &[f32], b: &[f32], dst: &mut [f32]) {
    isa.run(
        #[inline(always)]
        move || {
            for (old, (&a, &b)) in dst.iter_mut().zip(a.iter().zip(b)) {
                let top = exponent(a).max(exponent(b)).max(0);
                let align =
                    |x| signed(shift_rounding(significand(x) >> 13, top - exponent(x)), sign(x));
                let units = align(a) + signed(align(b), -i32::from(subtract));
                *old = accumulate(
                    *old,
                    Term { units, exponent: top },
                    Term::ZERO,
                    mode.fp32_registers,
                );
            }
        },
    );
}

/// `dst += a x b`, element by element, with `a` in SrcA.
pub fn multiply(isa: Isa, mode: Mode, a: &[f32], b: &[f32], dst: &mut [f32]) {
    isa.run(
        #[inline(always)]
        move || {
            for phase in 0..mode.fidelity.phases() {
                for (old, (&a, &b)) in dst.iter_mut().zip(a.iter().zip(b)) {
                    let units = signed(digit_a(a, phase) * digit_b(b, phase), sign(a) ^ sign(b));
                    let term = Term::of_products(units, exponent(a) + exponent(b), phase);
                    *old = accumulate(*old, term, Term::ZERO, mode.fp32_registers);
                }
            }
        },
    );
}

/// Rows of SrcA, taken apart for one phase.
struct Digits {
    digits: [[i32; TILE]; FACE],
    exponents: [[i32; TILE]; FACE],
    signs: [[i32; TILE]; FACE],
}

/// One instruction for each row of `dst`: adds `left[row][k] x right[k]` over the 16 k of `half`,
/// in one phase. `left` is in SrcB and `right` in SrcA.
pub fn step(
    isa: Isa,
    mode: Mode,
    (phase, half): (u32, usize),
    left: &[[f32; TILE]],
    right: &Tile,
    dst: &mut [[f32; TILE]],
) {
    isa.run(
        #[inline(always)]
        move || {
            let empty = [[0; TILE]; FACE];
            let mut a = Digits { digits: empty, exponents: empty, signs: empty };
            for (index, &value) in right.0[half * FACE * TILE..][..FACE * TILE].iter().enumerate() {
                a.digits.as_flattened_mut()[index] = digit_a(value, phase);
                a.exponents.as_flattened_mut()[index] = exponent(value);
                a.signs.as_flattened_mut()[index] = sign(value);
            }
            for (left, dst) in left.iter().zip(dst) {
                let b = &left.as_chunks::<GROUP>().0[2 * half..];
                let (first, second) = (group(&a, 0, &b[0], phase), group(&a, GROUP, &b[1], phase));
                for (column, old) in dst.iter_mut().enumerate() {
                    let first = Term::of_products(first.0[column], first.1[column], phase);
                    let second = Term::of_products(second.0[column], second.1[column], phase);
                    *old = accumulate(*old, first, second, mode.fp32_registers);
                }
            }
        },
    );
}

/// For each column, the sum of a group's products and the largest sum of exponents among them.
#[inline(always)]
fn group(a: &Digits, start: usize, b: &[f32; GROUP], phase: u32) -> ([i32; TILE], [i32; TILE]) {
    let (mut sums, mut tops) = ([0; TILE], [2 * ABSENT; TILE]);
    for (k, &b) in (start..).zip(b) {
        for (top, a_exponent) in tops.iter_mut().zip(&a.exponents[k]) {
            *top = (*top).max(a_exponent + exponent(b));
        }
    }
    for (k, &b) in (start..).zip(b) {
        let (b_digit, b_exponent, b_sign) = (digit_b(b, phase), exponent(b), sign(b));
        for (column, sum) in sums.iter_mut().enumerate() {
            let places = tops[column] - a.exponents[k][column] - b_exponent;
            let magnitude = shift_rounding(a.digits[k][column] * b_digit, places);
            *sum += signed(magnitude, a.signs[k][column] ^ b_sign);
        }
    }
    (sums, tops)
}

/// `dst += left x right`, for as many rows as `left` has.
pub fn product(isa: Isa, mode: Mode, left: &[[f32; TILE]], right: &Tile, dst: &mut Tile) {
    for phase in 0..mode.fidelity.phases() {
        for half in 0..2 {
            step(isa, mode, (phase, half), left, right, dst.rows_mut());
        }
    }
}
