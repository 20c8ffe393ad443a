//! The matmul kernels.

use std::arch::asm;
use std::arch::x86_64::*;

use komorebi_tile::{FACE, Format};

use super::super::bits::{BF16, NAN};
use super::operand::{Bf16Page, Blocks, F32Page, Right, cross};
use super::{Ahead, Page, Row, Tile, load_floats, prefetch, store_floats};

/// `bits::matrix_store` for a 16-bit register.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn round_to_bf16(value: __m256) -> __m256 {
    let up = _mm256_add_epi32(_mm256_castps_si256(value), _mm256_set1_epi32(0x8000));
    let rounded = _mm256_castsi256_ps(_mm256_and_si256(up, _mm256_set1_epi32(BF16 as i32)));
    let nan = _mm256_set1_ps(f32::from_bits(NAN));
    _mm256_blendv_ps(rounded, nan, _mm256_cmp_ps::<_CMP_UNORD_Q>(value, value))
}

/// Updates `ROWS` rows of `HALVES` x 16 columns, starting at half `first`.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn kernel<const ROWS: usize, const HALVES: usize, R: Right>(
    left: &[Row],
    right: &R,
    first: usize,
    wide: bool,
    dst: &mut [Row],
) {
    let (left, dst, first) = (&left[..ROWS], &mut dst[..ROWS], first.min(2 - HALVES));
    let mut sums = [[[_mm256_setzero_ps(); 2]; HALVES]; ROWS];
    for (sums, dst) in sums.iter_mut().zip(dst.iter()) {
        for (half, sums) in (first..).zip(sums) {
            let from = &dst[half * FACE..];
            *sums = cross::<R>([load_floats(from), load_floats(&from[8..])]);
        }
    }
    for face in 0..2 {
        for k in 0..FACE {
            let k = face * FACE + k;
            for half in 0..HALVES {
                // SAFETY: this function has the same features.
                let [low, high] = unsafe { right.face_row(k, first + half) };
                for (sums, left) in sums.iter_mut().zip(left) {
                    let (a, [x, y]) = (_mm256_set1_ps(left[k]), sums[half]);
                    sums[half] = [_mm256_fmadd_ps(a, low, x), _mm256_fmadd_ps(a, high, y)];
                }
            }
        }
    }
    if !wide {
        for sum in sums.as_flattened_mut().as_flattened_mut() {
            *sum = round_to_bf16(*sum);
        }
    }
    for (sums, dst) in sums.iter().zip(dst) {
        for (half, sums) in (first..).zip(sums) {
            let [low, high] = cross::<R>(*sums);
            store_floats(&mut dst[half * FACE..], low);
            store_floats(&mut dst[half * FACE + 8..], high);
        }
    }
}

/// Any tile height up to 8.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn few_rows<R: Right>(left: &[Row], right: &R, wide: bool, dst: &mut [Row]) {
    match left.len() {
        1 => kernel::<1, 2, R>(left, right, 0, wide, dst),
        2 => kernel::<2, 2, R>(left, right, 0, wide, dst),
        rows => {
            for row in (0..rows).step_by(4) {
                for half in 0..2 {
                    kernel::<4, 1, R>(&left[row..], right, half, wide, &mut dst[row..]);
                }
            }
        }
    }
}

/// The kernel for unpacked operands: 3 rows of 32 columns.
///
/// Of the shapes that fill the vector registers it has the fewest loads, 7 for 12 multiply-adds,
/// which counts when another thread shares the core. It leaves no register spare, so the loop is
/// in assembly, where no compiler can spill one.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn three_rows(left: &[Row; 3], right: &Tile, wide: bool, dst: &mut [Row; 3]) {
    let dst = dst.as_flattened_mut().as_chunks_mut::<8>().0;
    let mut s = [_mm256_setzero_ps(); 12];
    for (sum, from) in s.iter_mut().zip(dst.iter()) {
        *sum = load_floats(from);
    }
    macro_rules! quarter {
        ($bytes:literal, $top:literal, $middle:literal, $bottom:literal) => {
            concat!(
                concat!("vmovaps {b}, [{right} + 128 * \\k + ", $bytes, "]\n"),
                concat!("vfmadd231ps {", $top, "}, {a0}, {b}\n"),
                concat!("vfmadd231ps {", $middle, "}, {a1}, {b}\n"),
                concat!("vfmadd231ps {", $bottom, "}, {a2}, {b}"),
            )
        };
    }
    // SAFETY: 4 passes of 8 steps read the 3 x 32 singles of `left` and the 32 x 32 of `right`,
    // which is aligned for `vmovaps`. Only the registers named below are written.
    unsafe {
        asm!(
            "2:",
            ".irp k, 0, 1, 2, 3, 4, 5, 6, 7",
            "vbroadcastss {a0}, dword ptr [{left} + 4 * \\k]",
            "vbroadcastss {a1}, dword ptr [{left} + 4 * \\k + 128]",
            "vbroadcastss {a2}, dword ptr [{left} + 4 * \\k + 256]",
            quarter!(0, 0, 4, 8),
            quarter!(32, 1, 5, 9),
            quarter!(64, 2, 6, 10),
            quarter!(96, 3, 7, 11),
            ".endr",
            "add {left}, 32",
            "add {right}, 1024",
            "dec {passes:e}",
            "jnz 2b",
            inout(ymm_reg) s[0],
            inout(ymm_reg) s[1],
            inout(ymm_reg) s[2],
            inout(ymm_reg) s[3],
            inout(ymm_reg) s[4],
            inout(ymm_reg) s[5],
            inout(ymm_reg) s[6],
            inout(ymm_reg) s[7],
            inout(ymm_reg) s[8],
            inout(ymm_reg) s[9],
            inout(ymm_reg) s[10],
            inout(ymm_reg) s[11],
            a0 = out(ymm_reg) _,
            a1 = out(ymm_reg) _,
            a2 = out(ymm_reg) _,
            b = out(ymm_reg) _,
            left = inout(reg) left.as_ptr() => _,
            right = inout(reg) right.0.as_ptr() => _,
            passes = inout(reg) 4 => _,
            options(readonly, nostack),
        );
    }
    if !wide {
        s.iter_mut().for_each(|sum| *sum = round_to_bf16(*sum));
    }
    for (to, sum) in dst.iter_mut().zip(s) {
        store_floats(to, sum);
    }
}

#[target_feature(enable = "avx2,fma")]
pub fn product(left: &[Row], right: &Tile, wide: bool, ahead: Ahead, dst: &mut Tile) {
    // What is left over is 2 or 4 rows, as 1 has too few sums in flight to hide their latency.
    let rest = if left.len() % 3 == 1 { left.len().min(4) } else { left.len() % 3 };
    let (left, last_left) = left.split_at(left.len() - rest);
    let (dst, last_dst) = dst.rows_mut().split_at_mut(left.len());
    let mut fetch = ahead.0;
    let mut fetch_more = || {
        for address in &mut fetch {
            prefetch(*address, 3);
            *address += 3 * 64;
        }
    };
    for (left, dst) in left.as_chunks().0.iter().zip(dst.as_chunks_mut().0) {
        fetch_more();
        three_rows(left, right, wide, dst);
    }
    fetch_more();
    few_rows(last_left, right, wide, last_dst);
}

#[target_feature(enable = "avx2,fma")]
pub fn stream(
    left: &[Row],
    right: Page,
    mask: u32,
    wide: bool,
    next: usize,
    dst: &mut Tile,
) -> bool {
    let dst = dst.rows_mut();
    let done = match right.format {
        Format::Bf16 => {
            Bf16Page::read(right, mask, next).map(|page| few_rows(left, &page, wide, dst))
        }
        Format::F32 => {
            F32Page::read(right, mask, next).map(|page| few_rows(left, &page, wide, dst))
        }
        Format::Bfp8 | Format::Bfp4 => {
            prefetch(next, right.format.tile_bytes() as usize / 64);
            Blocks::read(right, mask).as_ref().map(|page| few_rows(left, page, wide, dst))
        }
        _ => None,
    };
    done.is_some()
}
