//! The matmul kernels.

use std::arch::asm;
use std::arch::x86_64::*;

use komorebi_tile::{FACE, Format, TILE};

use super::super::bits::{BF16, NAN};
use super::super::{
    kernels::Ahead,
    values::{Page, Row, Tile},
};
use super::memory::{load, load_floats, prefetch, store_floats};
use super::operand::{
    Bf16Page, Blocks, F32Page, Right, bf16_rows, clean, cross, face_row, widen_crossed,
};

/// `bits::matrix_store` for a 16-bit register.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub fn round_to_bf16(value: __m256) -> __m256 {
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
        _ => {
            for (left, dst) in left.chunks(4).zip(dst.chunks_mut(4)) {
                for half in 0..2 {
                    kernel::<4, 1, R>(left, right, half, wide, dst);
                }
            }
        }
    }
}

/// The kernel for unpacked operands: 2 rows of 32 columns. `fetched` counts the bytes of `ahead`
/// that have been asked for, `step` more in each of its 4 passes. It also asks for the next two rows'
/// sums, since a block of registers is as large as the nearest cache.
///
/// Eight sums are just enough to fill two pipes of latency 4, and on Zen 3 they reach the peak,
/// where kernels with twelve stop at 0.9 of it. The loop is in assembly because its unrolling and
/// its alignment are each worth several percent.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn two_rows(
    left: &[Row; 2],
    right: &Tile,
    wide: bool,
    (ahead, fetched, step): (&Ahead, &mut usize, usize),
    dst: &mut [Row; 2],
) {
    let dst = dst.as_flattened_mut().as_chunks_mut::<8>().0;
    let mut sums = [_mm256_setzero_ps(); 8];
    for (sum, from) in sums.iter_mut().zip(dst.iter()) {
        *sum = load_floats(from);
    }
    macro_rules! quarter {
        ($bytes:literal, $top:literal, $bottom:literal) => {
            concat!(
                concat!("vmovaps {b}, [{right} + 128 * \\k + ", $bytes, "]\n"),
                concat!("vfmadd231ps {", $top, "}, {a0}, {b}\n"),
                concat!("vfmadd231ps {", $bottom, "}, {a1}, {b}"),
            )
        };
    }
    // SAFETY: 4 passes of 8 steps read the 2 x 32 singles of `left` and the 32 x 32 of `right`,
    // which is aligned for `vmovaps`. Prefetches never fault. Only the named registers are written.
    unsafe {
        asm!(
            ".p2align 6",
            "2:",
            "prefetcht0 [{page0} + {fetched}]",
            "prefetcht0 [{page1} + {fetched}]",
            "prefetcht0 [{page2} + {fetched}]",
            "prefetcht0 [{next}]",
            ".irp k, 0, 1, 2, 3, 4, 5, 6, 7",
            "vbroadcastss {a0}, dword ptr [{left} + 4 * \\k]",
            "vbroadcastss {a1}, dword ptr [{left} + 4 * \\k + 128]",
            quarter!(0, 0, 4),
            quarter!(32, 1, 5),
            quarter!(64, 2, 6),
            quarter!(96, 3, 7),
            ".endr",
            "add {fetched}, {step}",
            "add {next}, 64",
            "add {left}, 32",
            "add {right}, 1024",
            "dec {passes:e}",
            "jnz 2b",
            inout(ymm_reg) sums[0],
            inout(ymm_reg) sums[1],
            inout(ymm_reg) sums[2],
            inout(ymm_reg) sums[3],
            inout(ymm_reg) sums[4],
            inout(ymm_reg) sums[5],
            inout(ymm_reg) sums[6],
            inout(ymm_reg) sums[7],
            a0 = out(ymm_reg) _,
            a1 = out(ymm_reg) _,
            b = out(ymm_reg) _,
            left = inout(reg) left.as_ptr() => _,
            right = inout(reg) right.0.as_ptr() => _,
            next = inout(reg) dst.as_ptr_range().end => _,
            passes = inout(reg) 4 => _,
            page0 = in(reg) ahead.pages[0],
            page1 = in(reg) ahead.pages[1],
            page2 = in(reg) ahead.pages[2],
            fetched = inout(reg) *fetched,
            step = in(reg) step,
            options(readonly, nostack),
        );
    }
    if !wide {
        sums.iter_mut().for_each(|sum| *sum = round_to_bf16(*sum));
    }
    for (to, sum) in dst.iter_mut().zip(sums) {
        store_floats(to, sum);
    }
}

#[target_feature(enable = "avx2,fma")]
pub fn product(left: &[Row], right: &Tile, wide: bool, ahead: Ahead, dst: &mut Tile) {
    let (dst, mut fetched) = (dst.rows_mut(), 0);
    if left.len() == 1 {
        return kernel::<1, 2, _>(left, right, 0, wide, dst);
    }
    let step = ahead.bytes >> (2 * left.len()).max(1).ilog2();
    for (left, dst) in left.as_chunks().0.iter().zip(dst.as_chunks_mut().0) {
        two_rows(left, right, wide, (&ahead, &mut fetched, step), dst);
    }
}

/// [`product`] for a page of bf16 that counts whole. Its first two rows unpack the page into
/// `unpacked` as they go, which takes units that the multiply-adds leave idle.
#[target_feature(enable = "avx2,fma")]
pub fn unpacking_product(
    left: &[Row],
    (right, unpacked): (Page, &mut Tile),
    wide: bool,
    mut ahead: Ahead,
    dst: &mut Tile,
) -> bool {
    let (Some(page), [first, others @ ..]) = (bf16_rows(right), left.as_chunks::<2>().0) else {
        return false;
    };
    let (top, below) = dst.0.split_at_mut(2 * TILE);
    let mut sums = [_mm256_setzero_ps(); 8];
    for (sum, from) in sums.iter_mut().zip(top.chunks(8)) {
        *sum = load_floats(from);
    }
    for face in 0..2 {
        for k in 0..FACE {
            let k = face * FACE + k;
            let a = [_mm256_set1_ps(first[0][k]), _mm256_set1_ps(first[1][k])];
            for half in 0..2 {
                let values = clean(load(&page[face_row(k, half)]), BF16);
                let values = widen_crossed(_mm256_permute4x64_epi64::<0b11_01_10_00>(values));
                for (quarter, b) in (2 * half..).zip(values) {
                    store_floats(&mut unpacked.rows_mut()[k][8 * quarter..], b);
                    sums[quarter] = _mm256_fmadd_ps(a[0], b, sums[quarter]);
                    sums[4 + quarter] = _mm256_fmadd_ps(a[1], b, sums[4 + quarter]);
                }
            }
        }
    }
    for (to, sum) in top.chunks_mut(8).zip(sums) {
        store_floats(to, if wide { sum } else { round_to_bf16(sum) });
    }
    let (step, mut fetched) = (ahead.bytes.div_ceil(4 * others.len().max(1)), 0);
    if step > 64 {
        // Too few passes are left for three pages, so all fetch the one that is needed next.
        ahead.pages = [0, 1, 2].map(|third| ahead.pages[0] + third * step / 3);
    }
    for (left, dst) in others.iter().zip(below.as_chunks_mut().0.as_chunks_mut().0) {
        two_rows(left, unpacked, wide, (&ahead, &mut fetched, step), dst);
    }
    true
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
    // Beyond 4 rows a page is read once for each 4, which pays only where that needs no widening.
    if left.len() > 4 && right.format != Format::F32 {
        return false;
    }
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
            Blocks::with(right, mask, |page| few_rows(left, page, wide, dst))
        }
        _ => None,
    };
    done.is_some()
}
