//! One row times two pages, which is nearly all of a language model's work on a token.
//!
//! The pages go straight from the decoder into the sums. A page has only two vectors of those, so
//! two go together to fill the pipes. The exponents of block float scale the left row.

use std::arch::x86_64::*;

use komorebi_tile::{FACE, Format, TILE};

use super::super::{avx2::prefetch, kernels::Pair, values::Row};
use super::decoder::{BF16, BFP4, BFP8, Decoder};
use super::memory::{load, store};
use super::sums::{add_pairs, are_ordinary, load_sums, store_sums};

/// If neither of two exponent fields is above this, the product of their powers is finite.
const HIGHEST_EXPONENT: i16 = 127 + 63;

/// `left` starts with the row as `along_rows` gives it. False means that it did nothing.
#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
pub fn one_row(left: &Row, pair: &Pair, mask: u32, wide: bool, dst: [&mut Row; 2]) -> bool {
    let [first, second] = pair.pages;
    let alike =
        (first.format, first.rows, second.rows) == (second.format, TILE as u32, TILE as u32);
    match first.format {
        _ if !(alike && are_ordinary(&[*dst[0], *dst[1]])) => false,
        Format::Bf16 => multiply::<BF16>(left, pair, mask, wide, dst),
        Format::Bfp8 => multiply::<BFP8>(left, pair, mask, wide, dst),
        Format::Bfp4 => multiply::<BFP4>(left, pair, mask, wide, dst),
        _ => false,
    }
}

#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
fn multiply<const N: usize>(
    left: &Row,
    pair: &Pair,
    mask: u32,
    wide: bool,
    dst: [&mut Row; 2],
) -> bool {
    let (mut decoder, header) = (Decoder::<N, 127>::new(mask), Decoder::<N, 127>::HEADER);
    let pages = [pair.pages[0].bytes, pair.pages[1].bytes].map(Decoder::<N, 127>::pieces);
    // For each page, the pair that multiplies each line.
    let mut factors = [[0.0_f32; TILE]; 2];
    if N != BF16 {
        let row = load(left);
        let mut highest = _mm512_srli_epi16::<8>(_mm512_add_epi16(row, row));
        let halves =
            [_mm512_shuffle_i64x2::<0x44>(row, row), _mm512_shuffle_i64x2::<0xEE>(row, row)];
        for (side, factors) in factors.iter_mut().enumerate() {
            prefetch(pair.next[side] + 64 * (TILE / N), 1);
            for (down, exponents) in decoder.exponents(&pages[side][0]).into_iter().enumerate() {
                highest = _mm512_max_epu16(highest, exponents);
                store(&mut factors[down * FACE..], scaled(halves[down], exponents));
            }
        }
        if _mm512_cmpgt_epu16_mask(highest, _mm512_set1_epi16(HIGHEST_EXPONENT)) != 0 {
            return false;
        }
        // Loads broadcast them for free, where the compiler would shuffle registers.
        std::hint::black_box(&mut factors);
    }
    let mut sums = [load_sums(dst[0]), load_sums(dst[1])];
    for (step, &unscaled) in left[..FACE / N].iter().enumerate() {
        let (down, within) = (step * N / 8, step * N % 8);
        for (side, sums) in sums.iter_mut().enumerate() {
            // Memory serves one stream in order fastest.
            let line = 4 * step + 2 * side;
            prefetch(pair.next[line * N / TILE] + 64 * (line % (TILE / N)), 2);
            for (half, sum) in sums.iter_mut().enumerate() {
                let first = down * FACE + half * 8 + within;
                for (at, line) in (first..).zip(decoder.lines(&pages[side][header + first / N])) {
                    let pair = if N == BF16 { unscaled } else { factors[side][at % TILE] };
                    *sum = add_pairs(*sum, pair, line);
                }
            }
        }
    }
    let ordinary = decoder.are_ordinary();
    if ordinary {
        dst.into_iter().zip(sums).for_each(|(row, sums)| store_sums(row, sums, wide));
    }
    ordinary
}

/// Each bf16 times the power of two that has an exponent field, or times zero if that is zero.
#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
fn scaled(words: __m512i, exponents: __m512i) -> __m512i {
    let nonzero = _mm512_test_epi16_mask(words, _mm512_set1_epi16(i16::MAX));
    let nonzero = _mm512_mask_test_epi16_mask(nonzero, exponents, exponents);
    let powers = _mm512_sub_epi16(exponents, _mm512_set1_epi16(127));
    _mm512_maskz_add_epi16(nonzero, words, _mm512_slli_epi16::<7>(powers))
}
