//! The rows of a register while products are added to them.
//!
//! `vdpbf16ps` is two fused multiply-adds at the rate of one, and differs from them only in that it
//! takes denormals for zero. None arises if all products and the old sums are multiples of 2^-126.

use std::arch::x86_64::*;
use std::mem::transmute;

use komorebi_tile::FACE;

use super::super::{
    bits::{BF16, NAN},
    values::Row,
};
use super::memory::{load, load_floats, store_floats};

/// The left half of a row, and its right half.
pub type Sums = [__m512; 2];

#[inline]
#[target_feature(enable = "avx512f")]
pub fn load_sums(row: &Row) -> Sums {
    [load_floats(row), load_floats(&row[FACE..])]
}

#[inline]
#[target_feature(enable = "avx512f")]
pub fn store_sums(row: &mut Row, sums: Sums, wide: bool) {
    let [left, right] = if wide { sums } else { [round_to_bf16(sums[0]), round_to_bf16(sums[1])] };
    store_floats(row, left);
    store_floats(&mut row[FACE..], right);
}

/// `bits::matrix_store` for a 16-bit register.
#[inline]
#[target_feature(enable = "avx512f")]
pub fn round_to_bf16(value: __m512) -> __m512 {
    let up = _mm512_add_epi32(_mm512_castps_si512(value), _mm512_set1_epi32(0x8000));
    let numbers = _mm512_cmp_ps_mask::<_CMP_ORD_Q>(value, value);
    let (nan, kept) = (_mm512_set1_epi32(NAN as i32), _mm512_set1_epi32(BF16 as i32));
    _mm512_castsi512_ps(_mm512_mask_and_epi32(nan, numbers, up, kept))
}

/// Whether each sum is +0, or at least 2^-103 in magnitude. To -0, the sign of a zero would matter.
#[inline]
#[target_feature(enable = "avx512f")]
pub fn are_ordinary(sums: &[Row]) -> bool {
    let key = |sums| _mm512_sub_epi32(_mm512_rol_epi32::<1>(load(sums)), _mm512_set1_epi32(1));
    let least = sums.iter().fold(_mm512_set1_epi32(-1), |least, row| {
        _mm512_min_epu32(least, _mm512_min_epu32(key(row), key(&row[FACE..])))
    });
    _mm512_cmplt_epu32_mask(least, _mm512_set1_epi32(((127 - 103) << 24) - 1)) == 0
}

/// Adds to each sum the products of its pair in `line` with the pair of bf16 in the bits of `pair`.
#[inline]
#[target_feature(enable = "avx512bf16")]
pub fn add_pairs(sums: __m512, pair: f32, line: __m512i) -> __m512 {
    let pairs = _mm512_castps_si512(_mm512_set1_ps(pair));
    // SAFETY: both types are any 128 bytes.
    let [pairs, line] = unsafe { transmute::<[__m512i; 2], [__m512bh; 2]>([pairs, line]) };
    _mm512_dpbf16_ps(sums, line, pairs)
}
