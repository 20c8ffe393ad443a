//! The matrix unit, bit for bit.
//!
//! It is a fixed-point machine. A phase multiplies 5 bits of SrcA by 7 bits of SrcB; the products
//! of a group of 8 are aligned to the largest exponent among them and summed; two such sums and
//! the register are aligned again, added and rounded. Denormals are zero, and exponent 255 is an
//! ordinary one.
//!
//! A lane holds the bits of a single, or an integer taken from one.

use std::ops::Range;

use komorebi_tile::{FACE, Isa, TILE};

use super::bits::{EXPONENT, SIGN};
use super::isa::on_lanes;
use super::lanes::{Lanes, OnLanes};
use super::values::{Binary, Face, Mode, Tile};

/// Products that are aligned together.
const GROUP: usize = 8;

/// The exponent of a zero operand: no product with it has a positive exponent.
const ABSENT: i32 = -512;

const FRACTION: u32 = 0x7F_FFFF;

#[inline(always)]
fn exponent<L: Lanes>(value: L) -> L {
    value.masked(EXPONENT).down(23)
}

/// The 24 bits of a significand; none for zero and denormals.
#[inline(always)]
fn significand<L: Lanes>(value: L) -> L {
    value.masked(FRACTION).plus(1 << 23).if_positive(exponent(value))
}

/// Divides by 2^`places`, with ties towards plus infinity.
#[inline(always)]
fn shift_rounding<L: Lanes>(value: L, places: L) -> L {
    value.add(value).shift_right(places).plus(1).down(1)
}

/// The part of an operand that one phase multiplies.
#[derive(Clone, Copy)]
struct Factor<L> {
    digit: L,
    exponent: L,
}

impl<L: Lanes> Factor<L> {
    /// Fraction bits 1-4 under the leading one, or bits 5-9.
    #[inline(always)]
    fn of_a(value: L, phase: u32) -> Self {
        let (places, lower) = if phase & 1 == 0 { (19, 0) } else { (14, 5) };
        Self::new(value, significand(value).down(places).masked(0x1F), lower)
    }

    /// Fraction bits 1-6 under the leading one, or bits 7-10.
    #[inline(always)]
    fn of_b(value: L, phase: u32) -> Self {
        let (places, mask, lower) = if phase & 2 == 0 { (17, 0x7F, 0) } else { (10, 0x78, 7) };
        Self::new(value, significand(value).down(places).masked(mask), lower)
    }

    #[inline(always)]
    fn new(value: L, digit: L, lower: i32) -> Self {
        let absent = value.splat(1).above(exponent(value)).masked(ABSENT as u32);
        Self {
            digit: digit.with_sign_of(value),
            exponent: exponent(value).add(absent).plus(-lower),
        }
    }
}

/// `units` x 2^(`exponent` - 127 - 10).
#[derive(Clone, Copy)]
struct Term<L> {
    units: L,
    exponent: L,
}

impl<L: Lanes> Term<L> {
    /// The sum of products, each rounded, ties away from zero, to the largest exponent's units.
    #[inline(always)]
    fn of_products<const N: usize>(a: &[Factor<L>; N], b: &[Factor<L>; N]) -> Self {
        let zero = a[0].digit.splat(0);
        let mut top = zero.splat(127);
        for k in 0..N {
            top = top.max(a[k].exponent.add(b[k].exponent));
        }
        let mut units = zero;
        for k in 0..N {
            let product = a[k].digit.mul(b[k].digit);
            // Taking a half from a negative product sends its ties down.
            let halves = product.add(product).add(zero.above(product));
            let places = top.sub(a[k].exponent.add(b[k].exponent));
            units = units.add(halves.shift_right(places).plus(1).down(1));
        }
        let exponent = top.plus(-127);
        Self { units: units.if_positive(exponent), exponent }
    }
}

/// Adds terms to a register.
#[inline(always)]
fn accumulate<L: Lanes, const N: usize>(old: L, terms: [Term<L>; N], fp32_registers: bool) -> L {
    let mut top = exponent(old);
    for term in &terms {
        top = top.max(term.exponent);
    }
    let (half, kept) = if fp32_registers { (0, !0) } else { (1 << 12, !0 << 13) };
    let aligned = shift_rounding(significand(old), top.sub(exponent(old)));
    let mut sum = aligned.plus(half).masked(kept).with_sign_of(old);
    for term in &terms {
        let aligned = shift_rounding(term.units.up(13), top.sub(term.exponent));
        sum = sum.add(aligned.plus(half).masked(kept));
    }

    // Without a one beside the leading one, the conversion cannot round up to the next power of 2.
    let magnitude = sum.with_sign_of(sum);
    let leading = exponent(magnitude.and_not(magnitude.down(1)).to_float()).plus(-127);
    let normal = magnitude.shift_left(old.splat(29).sub(leading));
    let (half, kept) = if fp32_registers { (1 << 5, !0) } else { (1 << 21, !0 << 16) };
    let rounded = normal.plus(half).down(6).masked(kept);
    let biased = top.add(leading).plus(-23).add(rounded.down(24));
    let overflow = biased.above(old.splat(254));
    let finite = biased.up(23).or(rounded.masked(FRACTION)).and_not(overflow);
    finite
        .or(overflow.masked(EXPONENT))
        .or(sum.masked(SIGN))
        .if_positive(biased)
        .if_positive(magnitude)
}

/// One instruction: adds 16 products to a register.
#[inline(always)]
fn instruction<L: Lanes>(old: L, a: &[Factor<L>; FACE], b: &[Factor<L>; FACE], wide: bool) -> L {
    let (a, b) = (a.as_chunks::<GROUP>().0, b.as_chunks::<GROUP>().0);
    accumulate(old, [Term::of_products(&a[0], &b[0]), Term::of_products(&a[1], &b[1])], wide)
}

/// `dst += a op b`, element by element, with `a` in SrcA.
pub fn elementwise(isa: Isa, mode: Mode, op: Binary, a: &[f32], b: &[f32], dst: &mut [f32]) {
    struct Work<'a>(Mode, Binary, &'a [f32], &'a [f32], &'a mut [f32]);
    impl OnLanes for Work<'_> {
        #[inline(always)]
        fn run<L: Lanes>(self, zero: L) {
            let Self(mode, op, a, b, dst) = self;
            for phase in 0..if op == Binary::Mul { mode.fidelity.phases() } else { 1 } {
                for at in (0..dst.len()).step_by(L::COUNT) {
                    let (a, b) = (zero.load(&a[at..]), zero.load(&b[at..]));
                    let term = if op == Binary::Mul {
                        Term::of_products(&[Factor::of_a(a, phase)], &[Factor::of_b(b, phase)])
                    } else {
                        let exponent = exponent(a).max(exponent(b));
                        let (a, b) = (addend(a, exponent), addend(b, exponent));
                        Term {
                            units: if op == Binary::Add { a.add(b) } else { a.sub(b) },
                            exponent,
                        }
                    };
                    accumulate(zero.load(&dst[at..]), [term], mode.fp32_registers)
                        .store(&mut dst[at..]);
                }
            }
        }
    }
    on_lanes(isa, Work(mode, op, a, b, dst));
}

/// An operand of a sum, rounded to the 11 bits of the larger operand, whose exponent is `top`.
#[inline(always)]
fn addend<L: Lanes>(value: L, top: L) -> L {
    shift_rounding(significand(value).down(13), top.sub(exponent(value))).with_sign_of(value)
}

/// `dst += left x right`, for as many rows as `left` has: every phase in turn, and within a phase
/// each half of k. `left` is in SrcB and `right` in SrcA.
pub fn product(isa: Isa, mode: Mode, left: &[[f32; TILE]], right: &Tile, dst: &mut Tile) {
    struct Work<'a>(Mode, &'a [f32], &'a Tile, &'a mut Tile);
    impl OnLanes for Work<'_> {
        #[inline(always)]
        fn run<L: Lanes>(self, zero: L) {
            let Self(mode, left, right, dst) = self;
            let nothing = [Factor { digit: zero, exponent: zero }; FACE];
            let (mut digits, mut exponents) = (Tile::ZERO, Tile::ZERO);
            for phase in 0..mode.fidelity.phases() {
                for at in (0..left.len()).step_by(L::COUNT) {
                    let factor = Factor::of_b(zero.load(&left[at..]), phase);
                    factor.digit.store(&mut digits.0[at..]);
                    factor.exponent.store(&mut exponents.0[at..]);
                }
                for first in [0, FACE] {
                    for column in (0..TILE).step_by(L::COUNT) {
                        let mut a = nothing;
                        for (a, row) in a.iter_mut().zip(&right.rows()[first..]) {
                            *a = Factor::of_a(zero.load(&row[column..]), phase);
                        }
                        for (row, dst) in dst.rows_mut()[..left.len() / TILE].iter_mut().enumerate()
                        {
                            let digits = &digits.rows()[row][first..][..FACE];
                            let exponents = &exponents.rows()[row][first..][..FACE];
                            let mut b = nothing;
                            for (k, b) in b.iter_mut().enumerate() {
                                b.digit = zero.splat(digits[k].to_bits() as i32);
                                b.exponent = zero.splat(exponents[k].to_bits() as i32);
                            }
                            let dst = &mut dst[column..];
                            instruction(zero.load(dst), &a, &b, mode.fp32_registers).store(dst);
                        }
                    }
                }
            }
        }
    }
    on_lanes(isa, Work(mode, left.as_flattened(), right, dst));
}

/// `sums[i] += a[k][i] x b[k][i]` over all k, for each of `phases` in turn.
pub fn columns(
    isa: Isa,
    mode: Mode,
    phases: Range<u32>,
    a: &Face,
    b: &Face,
    sums: &mut [f32; FACE],
) {
    struct Work<'a>(Mode, Range<u32>, &'a Face, &'a Face, &'a mut [f32; FACE]);
    impl OnLanes for Work<'_> {
        #[inline(always)]
        fn run<L: Lanes>(self, zero: L) {
            let Self(mode, phases, a_face, b_face, sums) = self;
            for phase in phases {
                for at in (0..FACE).step_by(L::COUNT) {
                    let [mut a, mut b] = [[Factor { digit: zero, exponent: zero }; FACE]; 2];
                    for k in 0..FACE {
                        a[k] = Factor::of_a(zero.load(&a_face[k][at..]), phase);
                        b[k] = Factor::of_b(zero.load(&b_face[k][at..]), phase);
                    }
                    let sums = &mut sums[at..];
                    instruction(zero.load(sums), &a, &b, mode.fp32_registers).store(sums);
                }
            }
        }
    }
    on_lanes(isa, Work(mode, phases, a, b, sums));
}
