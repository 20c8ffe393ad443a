//! The matmul kernels.
//!
//! `vdpbf16ps` is two fused multiply-adds at the rate of one, and differs from them only in that it
//! takes denormals for zero. None arises if all products and the old sums are multiples of 2^-126.

use std::arch::x86_64::*;
use std::mem::transmute;

use komorebi_tile::{FACE, TILE};

use super::super::{
    avx2::prefetch,
    bits::{BF16, NAN},
    kernels::{Ahead, Block, Sources},
    values::{Row, Tile},
};
use super::memory::{load, load_floats, store_floats};
use super::pairs::{along_rows, down_columns, transposed};

/// The sums of a row.
type Sums = [__m512; 2];

/// `bits::matrix_store` for a 16-bit register.
#[inline]
#[target_feature(enable = "avx512f")]
pub fn round_to_bf16(value: __m512) -> __m512 {
    let up = _mm512_add_epi32(_mm512_castps_si512(value), _mm512_set1_epi32(0x8000));
    let numbers = _mm512_cmp_ps_mask::<_CMP_ORD_Q>(value, value);
    let (nan, kept) = (_mm512_set1_epi32(NAN as i32), _mm512_set1_epi32(BF16 as i32));
    _mm512_castsi512_ps(_mm512_mask_and_epi32(nan, numbers, up, kept))
}

/// Holds the first `ROWS` rows of `dst` in vector registers while `add` adds to them.
#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
fn update<const ROWS: usize>(dst: &mut [Row], wide: bool, add: impl FnOnce(&mut [Sums; ROWS])) {
    let (dst, mut sums) = (&mut dst[..ROWS], [[_mm512_setzero_ps(); 2]; ROWS]);
    for (sums, row) in sums.iter_mut().zip(dst.iter()) {
        *sums = [load_floats(row), load_floats(&row[FACE..])];
    }
    add(&mut sums);
    if !wide {
        sums.as_flattened_mut().iter_mut().for_each(|sum| *sum = round_to_bf16(*sum));
    }
    for (sums, row) in sums.into_iter().zip(dst) {
        store_floats(row, sums[0]);
        store_floats(&mut row[FACE..], sums[1]);
    }
}

/// Calls `$kernel::<ROWS>(first row, ...)` for each group of up to 8 of a tile's rows.
macro_rules! by_rows {
    ($height:expr, $kernel:ident($($argument:expr),*)) => {
        match $height {
            1 => $kernel::<1>(0, $($argument),*),
            2 => $kernel::<2>(0, $($argument),*),
            4 => $kernel::<4>(0, $($argument),*),
            height => (0..height / 8).for_each(|group| $kernel::<8>(8 * group, $($argument),*)),
        }
    };
}

#[target_feature(enable = "avx512bf16,avx512vbmi")]
pub fn product(left: &[Row], right: &Tile, wide: bool, ahead: Ahead, dst: &mut Tile) {
    by_rows!(left.len(), singles(left, right, wide, &ahead, dst));
}

#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
fn singles<const ROWS: usize>(
    first: usize,
    left: &[Row],
    right: &Tile,
    wide: bool,
    ahead: &Ahead,
    dst: &mut Tile,
) {
    let lines = ahead.bytes / 64 * ROWS / left.len();
    ahead.pages.iter().for_each(|page| prefetch(page + first / ROWS * lines * 64, lines));
    let left = &left[first..][..ROWS];
    update::<ROWS>(&mut dst.rows_mut()[first..], wide, |sums| {
        for (k, right) in right.rows().iter().enumerate() {
            let b = [load_floats(right), load_floats(&right[FACE..])];
            for (sums, left) in sums.iter_mut().zip(left) {
                let a = _mm512_set1_ps(left[k]);
                *sums = [_mm512_fmadd_ps(a, b[0], sums[0]), _mm512_fmadd_ps(a, b[1], sums[1])];
            }
        }
    });
}

#[target_feature(enable = "avx512bf16,avx512vbmi")]
pub fn block(block: &Block, Sources { first, second }: &mut Sources, dst: &mut [Tile]) -> u32 {
    let &Block { left, right, next, transpose, masks: [left_mask, right_mask], wide } = block;
    let (next_left, next_right) = next.split_at(left.len());
    for ((page, &next), out) in left.iter().zip(next_left).zip(second.iter_mut()) {
        if !along_rows(page, left_mask, next, out) {
            return 0;
        }
    }
    let mut done = 0;
    for (c, (page, &next)) in right.iter().zip(next_right).enumerate() {
        let usable = match transpose {
            true => transposed(page, right_mask, next, first),
            false => down_columns(page, right_mask, next, first),
        };
        for (r, (page, left)) in left.iter().zip(second.iter()).enumerate().filter(|_| usable) {
            let (index, height) = (r * right.len() + c, page.rows as usize);
            if are_ordinary(&dst[index].rows()[..height]) {
                by_rows!(height, pairs(left, height, first, wide, &mut dst[index]));
                done |= 1 << index;
            }
        }
    }
    done
}

/// Whether each sum is +0, or at least 2^-103 in magnitude. To -0, the sign of a zero would matter.
#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
fn are_ordinary(sums: &[Row]) -> bool {
    let key = |sums| _mm512_sub_epi32(_mm512_rol_epi32::<1>(load(sums)), _mm512_set1_epi32(1));
    let least = sums.iter().fold(_mm512_set1_epi32(-1), |least, row| {
        _mm512_min_epu32(least, _mm512_min_epu32(key(row), key(&row[FACE..])))
    });
    _mm512_cmplt_epu32_mask(least, _mm512_set1_epi32(((127 - 103) << 24) - 1)) == 0
}

#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
fn pairs<const ROWS: usize>(
    first: usize,
    left: &Tile,
    height: usize,
    right: &Tile,
    wide: bool,
    dst: &mut Tile,
) {
    // SAFETY: both types are any 64 bytes.
    let halves = |lanes| unsafe { transmute::<__m512, __m512bh>(lanes) };
    let (left, right) = (left.0.as_chunks::<8>().0, right.0.as_chunks::<FACE>().0);
    let (top, face_rows) = (first / FACE * TILE + first % FACE, height.min(FACE));
    update::<ROWS>(&mut dst.rows_mut()[first..], wide, |sums| {
        for face in 0..2 {
            let left = &left[top + face * face_rows..][..ROWS];
            for step in 0..8 {
                let line = |half: usize| halves(load_floats(&right[face * FACE + half * 8 + step]));
                let b = [line(0), line(1)];
                for (sums, left) in sums.iter_mut().zip(left) {
                    let a = halves(_mm512_set1_ps(left[step]));
                    *sums =
                        [_mm512_dpbf16_ps(sums[0], a, b[0]), _mm512_dpbf16_ps(sums[1], a, b[1])];
                }
            }
        }
    });
}
