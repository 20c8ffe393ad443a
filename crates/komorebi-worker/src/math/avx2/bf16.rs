//! Operations on whole pages of bf16 in one pass, with nothing unpacked on the way.

use std::arch::x86_64::*;

use komorebi_tile::{FACE, TILE};

use super::super::{
    bits::{BF16, TF32, canonical},
    kernels::{Elementwise, RowPooling},
    values::{Binary, Broadcast, Page, Pool, Row, Tile},
};
use super::kernel::round_to_bf16;
use super::memory::{
    load, load_apart, load_floats, load_halves, prefetch_once, store, store_apart, store_floats,
};
use super::operand::{
    CROSSED, FaceRows, bf16_rows, clean, face_row, transposed, widen_alternate, widen_crossed,
};

#[target_feature(enable = "avx2,fma")]
pub fn binary(how: Elementwise, [a, b]: [Page; 2], dst: &mut Tile) -> bool {
    let (Some(a), Some(b)) = (bf16_rows(a), bf16_rows(b)) else { return false };
    prefetch_once(a.as_flattened());
    if how.broadcast == Broadcast::None {
        prefetch_once(b.as_flattened());
    }
    // Adding zero makes a product of -0 into the +0 that a cleared register gives.
    match how.op {
        Binary::Add => combine(how, [a, b], dst, |a, b| _mm256_add_ps(a, b)),
        Binary::Sub => combine(how, [a, b], dst, |a, b| _mm256_sub_ps(a, b)),
        Binary::Mul => combine(how, [a, b], dst, |a, b| _mm256_fmadd_ps(a, b, _mm256_setzero_ps())),
    }
    true
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn combine(
    Elementwise { masks, broadcast, wide, .. }: Elementwise,
    [a, b]: [&FaceRows; 2],
    dst: &mut Tile,
    op: impl Fn(__m256, __m256) -> __m256,
) {
    let second = |index: usize| widen_crossed(clean(load(&b[index]), masks[1]));
    let first_of = |index: usize| {
        let element = i16::from_le_bytes([b[index][0], b[index][1]]);
        [widen_crossed(clean(_mm256_set1_epi16(element), masks[1]))[0]; 2]
    };
    let (half_way, kept) = if wide { (0, !0) } else { (0x8000, BF16 as i32) };
    let mut nans = _mm256_setzero_ps();
    let mut face_row_of = |k: usize, half: usize, b: [__m256; 2]| {
        let a = widen_crossed(clean(load(&a[face_row(k, half)]), masks[0]));
        let results = [op(a[0], b[0]), op(a[1], b[1])];
        nans = _mm256_or_ps(nans, _mm256_cmp_ps::<_CMP_UNORD_Q>(results[0], results[1]));
        for (result, place) in results.into_iter().zip(CROSSED) {
            // A NaN of these operands has no low bits, so it stays one.
            let up = _mm256_add_epi32(_mm256_castps_si256(result), _mm256_set1_epi32(half_way));
            let rounded = _mm256_castsi256_ps(_mm256_and_si256(up, _mm256_set1_epi32(kept)));
            store_apart(&mut dst.rows_mut()[k][half * FACE..], place, rounded);
        }
    };
    if broadcast == Broadcast::Column {
        for k in 0..TILE {
            let b = first_of(face_row(k, 0));
            (0..2).for_each(|half| face_row_of(k, half, b));
        }
    }
    for face in 0..if broadcast == Broadcast::Column { 0 } else { 4 } {
        let (rows, half) = (face / 2 * FACE..face / 2 * FACE + FACE, face % 2);
        if broadcast == Broadcast::None {
            rows.for_each(|k| face_row_of(k, half, second(face_row(k, half))));
        } else {
            let b =
                if broadcast == Broadcast::Row { second(face_row(0, half)) } else { first_of(0) };
            rows.for_each(|k| face_row_of(k, half, b));
        }
    }
    if _mm256_movemask_ps(nans) != 0 && !wide {
        dst.0.iter_mut().for_each(|value| *value = canonical(*value));
    }
}

/// Packs a whole register. It rounds on 16 bits, where a vector has twice as many elements.
#[target_feature(enable = "avx2,fma")]
pub fn pack(tile: &Tile, out: &mut [u8]) -> bool {
    let Some(out): Option<&mut FaceRows> = out.as_chunks_mut().0.first_chunk_mut() else {
        return false;
    };
    let order = [2, 3, 6, 7, 10, 11, 14, 15, 0, 1, 4, 5, 8, 9, 12, 13_u8];
    let (order, sign) = (load_halves(&order, &order), _mm256_set1_epi16(i16::MIN));
    for (k, row) in tile.rows().iter().enumerate() {
        for half in 0..2 {
            let sorted = |part: usize| {
                let singles = load_apart(&row[half * FACE..], CROSSED[part]);
                _mm256_shuffle_epi8(_mm256_castps_si256(singles), order)
            };
            let (first, second) = (sorted(0), sorted(1));
            let (high, low) =
                (_mm256_unpacklo_epi64(first, second), _mm256_unpackhi_epi64(first, second));
            let rounded =
                _mm256_add_epi16(_mm256_andnot_si256(sign, high), _mm256_srli_epi16::<15>(low));
            let finite_or_infinity = _mm256_min_epu16(rounded, _mm256_set1_epi16(0x7F80));
            let signed = _mm256_or_si256(finite_or_infinity, _mm256_and_si256(high, sign));
            store(&mut out[face_row(k, half)], clean(signed, BF16));
        }
    }
    true
}

/// Pools each row of a page into its element of `results`, in the order of its columns.
#[target_feature(enable = "avx2,fma")]
pub fn pool_rows(how: &RowPooling, page: Page, results: &mut Row) -> bool {
    let Some(page) = bf16_rows(page) else { return false };
    let mut all = [_mm256_setzero_ps(); 4];
    for (eight, from) in all.iter_mut().zip(results.chunks(8)) {
        *eight = load_floats(from);
    }
    let masked = |values, mask: u32| _mm256_and_ps(values, _mm256_set1_ps(f32::from_bits(mask)));
    if how.pool == Pool::Sum {
        for across in 0..2 {
            all = fold_columns(page, across, how.mask, all, |sum, face, column, values| {
                _mm256_fmadd_ps(_mm256_set1_ps(how.weights[face][column]), values, sum)
            });
            for sum in all.iter_mut().filter(|_| !how.wide) {
                *sum = round_to_bf16(*sum);
            }
        }
    } else if how.weights.as_flattened().iter().fold(true, |all, &weight| all & (weight == 1.0)) {
        // This turns the order of singles' bit patterns into that of integers, and back.
        let ordered = |values| {
            let bits = _mm256_castps_si256(values);
            _mm256_xor_si256(bits, _mm256_srli_epi32::<1>(_mm256_srai_epi32::<31>(bits)))
        };
        let mut keys = [_mm256_setzero_si256(); 4];
        for (key, old) in keys.iter_mut().zip(all) {
            *key = ordered(masked(old, TF32));
        }
        for across in 0..2 {
            keys = fold_columns(page, across, BF16, keys, |key, _, _, values| {
                _mm256_max_epi32(key, ordered(values))
            });
        }
        for (largest, key) in all.iter_mut().zip(keys) {
            let value = _mm256_castsi256_ps(ordered(_mm256_castsi256_ps(key)));
            *largest = masked(value, if how.wide { !0 } else { BF16 });
        }
    } else {
        return false;
    }
    for (to, eight) in results.chunks_mut(8).zip(all) {
        store_floats(to, eight);
    }
    true
}

/// For each eight rows, folds the columns of their left or right face. `next` also gets the face and
/// the column in it.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn fold_columns<T: Copy>(
    page: &FaceRows,
    across: usize,
    mask: u32,
    mut all: [T; TILE / 8],
    next: impl Fn(T, usize, usize, __m256) -> T,
) -> [T; TILE / 8] {
    for first in [0, 8] {
        for (eight, so_far) in all.iter_mut().enumerate() {
            let top = face_row(8 * eight, across);
            let line = |row: usize| {
                let (upper, lower) = (&page[top + row], &page[top + row + 4]);
                _mm256_castsi256_ps(clean(
                    load_halves(&upper[2 * first..], &lower[2 * first..]),
                    mask,
                ))
            };
            // A lane has two columns.
            let pairs = transposed([line(0), line(1), line(2), line(3)]);
            for (index, pair) in pairs.into_iter().enumerate() {
                let (face, column) = (top / FACE, first + 2 * index);
                let [even, odd] = widen_alternate(_mm256_castps_si256(pair));
                *so_far = next(next(*so_far, face, column, even), face, column + 1, odd);
            }
        }
    }
    all
}
