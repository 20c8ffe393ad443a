//! The matmul kernels for tiles of any height.

use std::arch::x86_64::*;

use komorebi_tile::{FACE, TILE};

use super::super::{
    avx2::prefetch,
    kernels::{Ahead, Block, Pair, Sources},
    values::{Row, Tile},
};
use super::memory::load;
use super::one_row::one_row;
use super::pairs::{along_rows, down_columns, of_transpose};
use super::sums::{Sums, add_pairs, are_ordinary, load_sums, store_sums};

/// How many bytes ahead a stream of right operands is fetched. Further is slower.
const FETCH_DISTANCE: usize = 4096;

/// Holds the first `ROWS` rows of `dst` in vector registers while `add` adds to them.
#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
fn update<const ROWS: usize>(dst: &mut [Row], wide: bool, add: impl FnOnce(&mut [Sums; ROWS])) {
    let (dst, mut sums) = (&mut dst[..ROWS], [[_mm512_setzero_ps(); 2]; ROWS]);
    for (sums, row) in sums.iter_mut().zip(dst.iter()) {
        *sums = load_sums(row);
    }
    add(&mut sums);
    dst.iter_mut().zip(sums).for_each(|(row, sums)| store_sums(row, sums, wide));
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
            let b = load_sums(right);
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
    // The products of tall tiles take long enough to fetch pages as they go, and a burst would stall.
    let (tall, cached) =
        (left.iter().all(|page| page.rows as usize == TILE), first.0.as_ptr().addr());
    let fetch_if = |wanted, next| if wanted { next } else { cached };
    for ((page, &next), out) in left.iter().zip(next_left).zip(second.iter_mut()) {
        if !along_rows(page, left_mask, fetch_if(!tall, next), out) {
            return 0;
        }
    }
    let mut done = 0;
    let bytes = right.first().map_or(1, |page| page.bytes.len());
    let distance = (FETCH_DISTANCE.div_ceil(bytes)).min(right.len());
    let soon = |c: usize| match right.get(c + distance) {
        Some(page) => page.bytes.as_ptr().addr(),
        None => next_right[c + distance - right.len()],
    };
    if !transpose && matches!(left, [page] if page.rows == 1) {
        let twos = right.as_chunks().0.iter().zip(dst.as_chunks_mut().0);
        for (c, ([a, b], [x, y])) in (0..).step_by(2).zip(twos) {
            let pair = Pair { pages: [a, b], next: [soon(c), soon(c + 1)] };
            let dst = [&mut x.rows_mut()[0], &mut y.rows_mut()[0]];
            if one_row(&second[0].rows()[0], &pair, right_mask, wide, dst) {
                done |= 3 << c;
            }
        }
    }
    for (c, (page, &next)) in right.iter().zip(next_right).enumerate() {
        if done >> c & 1 != 0 {
            continue;
        }
        let usable = match transpose {
            true => of_transpose(page, right_mask, fetch_if(!tall, soon(c)), first),
            false => down_columns(page, right_mask, fetch_if(!tall, soon(c)), first),
        };
        for (r, (page, left)) in left.iter().zip(second.iter()).enumerate().filter(|_| usable) {
            let (index, height) = (r * right.len() + c, page.rows as usize);
            if are_ordinary(&dst[index].rows()[..height]) {
                let next = [
                    fetch_if(tall && c == r % right.len(), next_left[r]),
                    fetch_if(tall && r == 0, next),
                ];
                by_rows!(height, pairs(left, height, first, next, wide, &mut dst[index]));
                done |= 1 << index;
            }
        }
    }
    done
}

#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
fn pairs<const ROWS: usize>(
    first: usize,
    left: &Tile,
    height: usize,
    right: &Tile,
    next: [usize; 2],
    wide: bool,
    dst: &mut Tile,
) {
    let (left, right) = (left.0.as_chunks::<8>().0, right.0.as_chunks::<FACE>().0);
    let (top, face_rows) = (first / FACE * TILE + first % FACE, height.min(FACE));
    update::<ROWS>(&mut dst.rows_mut()[first..], wide, |sums| {
        for face in 0..2 {
            let left = &left[top + face * face_rows..][..ROWS];
            for step in 0..8 {
                if ROWS == 8 && step % 2 == 0 {
                    next.iter()
                        .for_each(|page| prefetch(page + 64 * (first + 4 * face + step / 2), 1));
                }
                let line = |half: usize| load(&right[face * FACE + half * 8 + step]);
                let b = [line(0), line(1)];
                for (sums, left) in sums.iter_mut().zip(left) {
                    let a = left[step];
                    *sums = [add_pairs(sums[0], a, b[0]), add_pairs(sums[1], a, b[1])];
                }
            }
        }
    });
}
