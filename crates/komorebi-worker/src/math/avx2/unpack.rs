//! Unpacking and transposing.

use std::arch::x86_64::*;

use komorebi_tile::{FACE, Format, TILE};

use super::super::values::{Page, Tile};
use super::memory::{load, load_floats, store_floats};
use super::operand::{Bf16Page, Blocks, F32Page, Right, clean, cross, widen_crossed};

#[target_feature(enable = "avx2,fma")]
pub fn unpack(page: Page, mask: u32, out: &mut Tile) -> bool {
    let itself = page.bytes.as_ptr().addr();
    let done = match page.format {
        Format::Bf16 => {
            unpack_bf16(page, mask, out);
            Some(())
        }
        Format::F32 => F32Page::read(page, mask, itself).map(|page| store(&page, out)),
        Format::Bfp8 | Format::Bfp4 => Blocks::with(page, mask, |page| store(page, out)),
        _ => None,
    };
    done.is_some()
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn store<R: Right>(page: &R, out: &mut Tile) {
    for (k, row) in out.rows_mut().iter_mut().enumerate() {
        for half in 0..2 {
            // SAFETY: this function has the same features.
            let [low, high] = cross::<R>(unsafe { page.face_row(k, half) });
            store_floats(&mut row[half * FACE..], low);
            store_floats(&mut row[half * FACE + 8..], high);
        }
    }
}

#[target_feature(enable = "avx2,fma")]
fn unpack_bf16(page: Page, mask: u32, out: &mut Tile) {
    let (height, from) = (page.rows as usize, page.bytes.as_chunks::<{ 2 * FACE }>().0);
    let face_rows = height.min(FACE);
    for (faces, rows) in from[..2 * height].chunks(2 * FACE).zip(out.rows_mut().chunks_mut(FACE)) {
        let (left, right) = faces.split_at(face_rows);
        for (row, (left, right)) in rows.iter_mut().zip(left.iter().zip(right)) {
            for (half, from) in [left, right].into_iter().enumerate() {
                let values = _mm256_permute4x64_epi64::<0b11_01_10_00>(clean(load(from), mask));
                let [low, high] = widen_crossed(values);
                store_floats(&mut row[half * FACE..], low);
                store_floats(&mut row[half * FACE + 8..], high);
            }
        }
    }
}

#[target_feature(enable = "avx2,fma")]
pub fn transpose(tile: &mut Tile) {
    let transposed = |tile: &Tile, row: usize, column: usize| {
        let mut square = [_mm256_setzero_ps(); 8];
        for (index, line) in square.iter_mut().enumerate() {
            *line = load_floats(&tile.rows()[row + index][column..]);
        }
        for _ in 0..2 {
            let old = square;
            for index in [0, 1, 4, 5] {
                let (a, b, to) = (old[index], old[index + 2], index + index % 2);
                (square[to], square[to + 1]) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
            }
        }
        for index in 0..4 {
            [square[index], square[index + 4]] =
                cross::<Bf16Page>([square[index], square[index + 4]]);
        }
        square
    };
    for row in (0..TILE).step_by(8) {
        for column in (0..=row).step_by(8) {
            let (below, above) = (transposed(tile, row, column), transposed(tile, column, row));
            for index in 0..8 {
                store_floats(&mut tile.rows_mut()[column + index][row..], below[index]);
                store_floats(&mut tile.rows_mut()[row + index][column..], above[index]);
            }
        }
    }
}
