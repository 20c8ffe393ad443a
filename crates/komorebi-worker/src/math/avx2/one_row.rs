//! One row times two pages, which is nearly all of a language model's work on a token.
//!
//! A page has only four vectors of sums, so two go together to fill the pipes. Memory also serves
//! two streams faster than one.

use std::arch::x86_64::*;

use komorebi_tile::{FACE, Format, TILE};

use super::super::{
    bits::{BF16, HIGH_B},
    kernels::Pair,
    values::Row,
};
use super::kernel::round_to_bf16;
use super::memory::{load, load_apart, load_halves, prefetch, store_apart, store_floats};
use super::operand::{
    FaceRows, bf16_rows, clean, face_row, transposed, widen_alternate, widen_crossed,
};

type Sums = [[__m256; 4]; 2];

/// Where the halves of each vector of sums are in a row: as bf16 is widened, and as block float is.
const OF_BF16: [[usize; 2]; 4] = [[0, 8], [4, 12], [16, 24], [20, 28]];
const OF_BLOCKS: [[usize; 2]; 4] = [[0, 16], [4, 20], [8, 24], [12, 28]];

#[target_feature(enable = "avx2,fma")]
pub fn one_row(left: &Row, pair: &Pair, mask: u32, wide: bool, dst: [&mut Row; 2]) -> bool {
    let [first, second] = pair.pages;
    if (first.format, first.rows, second.rows) != (second.format, TILE as u32, TILE as u32) {
        return false;
    }
    match (first.format, bf16_rows(*first).zip(bf16_rows(*second))) {
        (_, Some(pages)) => update(dst, OF_BF16, wide, |sums| match mask {
            BF16 => Some(bf16::<false>(left, pages.into(), mask, pair.next, sums)),
            _ => Some(bf16::<true>(left, pages.into(), mask, pair.next, sums)),
        }),
        (Format::Bfp8, _) if mask & HIGH_B == HIGH_B => {
            update(dst, OF_BLOCKS, wide, |sums| bfp8(left, pair, sums))
        }
        (Format::Bfp4, _) => update(dst, OF_BLOCKS, wide, |sums| bfp4(left, pair, sums)),
        _ => false,
    }
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn update(
    dst: [&mut Row; 2],
    places: [[usize; 2]; 4],
    wide: bool,
    add: impl FnOnce(Sums) -> Option<Sums>,
) -> bool {
    let mut sums = [[_mm256_setzero_ps(); 4]; 2];
    for side in 0..2 {
        for vector in 0..4 {
            sums[side][vector] = load_apart(dst[side], places[vector]);
        }
    }
    let Some(sums) = add(sums) else { return false };
    for side in 0..2 {
        for (sum, place) in sums[side].into_iter().zip(places) {
            store_apart(dst[side], place, if wide { sum } else { round_to_bf16(sum) });
        }
    }
    true
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn bf16<const MASKED: bool>(
    left: &Row,
    pages: [&FaceRows; 2],
    mask: u32,
    next: [usize; 2],
    mut sums: Sums,
) -> Sums {
    for face in 0..2 {
        for k in 0..FACE {
            let k = face * FACE + k;
            let a = _mm256_set1_ps(left[k]);
            for side in 0..2 {
                prefetch(next[side] + 64 * k, 1);
                for half in 0..2 {
                    let values = load(&pages[side][face_row(k, half)]);
                    let values = widen_crossed(clean(values, if MASKED { mask } else { BF16 }));
                    for (sum, b) in sums[side][2 * half..].iter_mut().zip(values) {
                        *sum = _mm256_fmadd_ps(a, b, *sum);
                    }
                }
            }
        }
    }
    sums
}

/// Exponents of the left row and of the blocks must be this near to that of 1, or be 0. Then the
/// product of an element of the one and a scale of the other is exact.
const ORDINARY: i8 = 45;

/// The pages' elements, and for each four steps of k the factors of the left half's elements and then
/// of the right's. A factor is `left` times a block's scale, so an element is only a whole number.
struct Blocks<'a> {
    elements: [&'a [u8]; 2],
    factors: [[[f32; 8]; TILE / 4]; 2],
}

impl<'a> Blocks<'a> {
    /// `None` if a factor might not be exact. A face row has `bytes` bytes.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn fill(&mut self, left: &Row, pair: &Pair<'a>, bytes: usize) -> Option<()> {
        let mut unusual = _mm256_setzero_si256();
        let mut check = |exponents| {
            let distance = _mm256_abs_epi8(_mm256_sub_epi8(exponents, _mm256_set1_epi8(127)));
            let excess = _mm256_subs_epu8(distance, _mm256_set1_epi8(ORDINARY));
            unusual = _mm256_or_si256(unusual, _mm256_min_epu8(excess, exponents));
        };
        for values in left.as_chunks::<8>().0 {
            check(_mm256_srli_epi32::<24>(_mm256_slli_epi32::<1>(load(values))));
        }
        for (side, page) in pair.pages.into_iter().enumerate() {
            let (exponents, elements) = page.bytes.split_at(2 * TILE);
            self.elements[side] = &elements[..2 * TILE * bytes];
            prefetch(pair.next[side] + 2 * TILE * bytes, 1);
            for face in 0..2 {
                let exponents = load(&exponents[face * TILE..]);
                check(exponents);
                // An element has 6 places of magnitude.
                let scales = widen(_mm256_subs_epu8(exponents, _mm256_set1_epi8(6)), 0);
                for (four, scales) in (4 * face..).zip(scales) {
                    let scales = _mm256_castsi256_ps(_mm256_slli_epi32::<23>(scales));
                    let factors = _mm256_mul_ps(load_apart(left, [4 * four; 2]), scales);
                    store_floats(&mut self.factors[side][four], factors);
                }
            }
        }
        (_mm256_testz_si256(unusual, unusual) == 1).then_some(())
    }

    /// The bytes of a page from row `k`: of its left half, and of its right.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn row(&self, side: usize, k: usize, bytes: usize) -> __m256i {
        let faces = &self.elements[side][face_row(k, 0) * bytes..][..FACE * bytes + 16];
        load_halves(faces, &faces[FACE * bytes..])
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn factor(&self, side: usize, k: usize) -> __m256 {
        let factors = &self.factors[side][k / 4];
        _mm256_set_m128(_mm_set1_ps(factors[4 + k % 4]), _mm_set1_ps(factors[k % 4]))
    }
}

const EMPTY: Blocks = Blocks { elements: [&[]; 2], factors: [[[0.0; 8]; TILE / 4]; 2] };

/// Each half's 16 bytes as four times four lanes, whose high 16 bits are `high`.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn widen(bytes: __m256i, high: i16) -> [__m256i; 4] {
    let (zero, high) = (_mm256_setzero_si256(), _mm256_set1_epi16(high));
    let (first, second) = (_mm256_unpacklo_epi8(bytes, zero), _mm256_unpackhi_epi8(bytes, zero));
    [
        _mm256_unpacklo_epi16(first, high),
        _mm256_unpackhi_epi16(first, high),
        _mm256_unpacklo_epi16(second, high),
        _mm256_unpackhi_epi16(second, high),
    ]
}

/// `None` for a page with an infinity too.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn bfp8(left: &Row, pair: &Pair, mut sums: Sums) -> Option<Sums> {
    let mut blocks = EMPTY;
    blocks.fill(left, pair, FACE)?;
    // A byte under these high bits is 2^23 more than itself as a single. Subtracting is quicker than
    // converting, which shares a unit with the multiply-adds.
    let (high, bias, sign) =
        (0x4B00, _mm256_set1_ps(8_388_608.0 + 128.0), _mm256_set1_epi8(i8::MIN));
    // A sign with no magnitude, which is minus infinity, is the lowest byte.
    let mut lowest = _mm256_setzero_si256();
    for two in (0..TILE).step_by(2) {
        for (side, sums) in sums.iter_mut().enumerate() {
            prefetch(pair.next[side] + 32 * two, 1);
            for k in [two, two + 1] {
                let (bytes, factor) = (blocks.row(side, k, FACE), blocks.factor(side, k));
                lowest = _mm256_min_epi8(lowest, bytes);
                let biased =
                    _mm256_or_si256(_mm256_abs_epi8(bytes), _mm256_andnot_si256(bytes, sign));
                for (sum, lanes) in sums.iter_mut().zip(widen(biased, high)) {
                    *sum = _mm256_fmadd_ps(
                        factor,
                        _mm256_sub_ps(_mm256_castsi256_ps(lanes), bias),
                        *sum,
                    );
                }
            }
        }
    }
    (_mm256_movemask_epi8(_mm256_cmpeq_epi8(lowest, sign)) == 0).then_some(sums)
}

/// Each nibble is looked up as a bf16. Minus infinity becomes a NaN, and any NaN gives `None`.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn bfp4(left: &Row, pair: &Pair, sums: Sums) -> Option<Sums> {
    const fn table(shift: u32) -> [u8; 16] {
        let (mut bytes, mut nibble) = ([0; 16], 0);
        while nibble < 16 {
            let magnitude = (nibble % 8 * 16) as f32;
            let value = if nibble < 8 {
                magnitude
            } else if nibble > 8 {
                -magnitude
            } else {
                f32::NAN
            };
            bytes[nibble] = (value.to_bits() >> shift) as u8;
            nibble += 1;
        }
        bytes
    }
    let mut blocks = EMPTY;
    blocks.fill(left, pair, FACE / 2)?;
    let (low, high) = (const { &table(16) }, const { &table(24) });
    let (low, high, nibble) =
        (load_halves(low, low), load_halves(high, high), _mm256_set1_epi8(0xF));
    // The sums come out with every fourth column in a vector.
    let mut sums = [transposed(sums[0]), transposed(sums[1])];
    for two in (0..TILE).step_by(2) {
        for (side, sums) in sums.iter_mut().enumerate() {
            prefetch(pair.next[side] + 16 * two, 1);
            let bytes = blocks.row(side, two, FACE / 2);
            let factors = [blocks.factor(side, two), blocks.factor(side, two + 1)];
            for (odd, nibbles) in [bytes, _mm256_srli_epi16::<4>(bytes)].into_iter().enumerate() {
                let nibbles = _mm256_and_si256(nibbles, nibble);
                let (low, high) =
                    (_mm256_shuffle_epi8(low, nibbles), _mm256_shuffle_epi8(high, nibbles));
                let rows = [_mm256_unpacklo_epi8(low, high), _mm256_unpackhi_epi8(low, high)];
                for (row, factor) in rows.into_iter().zip(factors) {
                    for (vector, values) in [odd, odd + 2].into_iter().zip(widen_alternate(row)) {
                        sums[vector] = _mm256_fmadd_ps(factor, values, sums[vector]);
                    }
                }
            }
        }
    }
    let mut nans = 0;
    for [a, b] in sums.as_flattened().as_chunks().0 {
        nans |= _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_UNORD_Q>(*a, *b));
    }
    (nans == 0).then_some([transposed(sums[0]), transposed(sums[1])])
}
