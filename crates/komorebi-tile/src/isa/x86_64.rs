//! What the conversions need of x86-64 beyond the loops that the compiler vectorises.

use std::arch::x86_64::*;

use crate::{TILE, position};

#[target_feature(enable = "avx2,fma")]
pub fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
    work()
}

pub fn has_avx512() -> bool {
    is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512bf16")
        && is_x86_feature_detected!("avx512vbmi")
}

#[target_feature(enable = "avx512dq,avx512vl,avx512bf16,avx512vbmi")]
pub fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Asks for `bytes` bytes at `start` to be cached. They need not exist.
#[inline(always)]
pub fn prefetch(start: *const u8, bytes: usize) {
    for line in 0..bytes.div_ceil(64) {
        // SAFETY: a prefetch never faults, and every x86-64 has SSE.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(start.wrapping_add(line * 64).cast()) }
    }
}

/// Fills `out` with a whole tile whose columns are contiguous, and `stride` bytes apart from `start`
/// on. Returns false, having done nothing, for elements of one byte.
pub fn transpose_tile(bytes: &[u8], start: usize, stride: isize, out: &mut [u8]) -> bool {
    // SAFETY: every x86-64 has SSE2.
    unsafe {
        match out.len() / (TILE * TILE) {
            2 => transpose::<2, 8>(bytes, start, stride, out),
            4 => transpose::<4, 4>(bytes, start, stride, out),
            8 => transpose::<8, 2>(bytes, start, stride, out),
            _ => return false,
        }
    }
    true
}

/// Transposes squares of `LANES` elements of `N` bytes, one register a column.
#[target_feature(enable = "sse2")]
fn transpose<const N: usize, const LANES: usize>(
    bytes: &[u8],
    start: usize,
    stride: isize,
    out: &mut [u8],
) {
    let out = &mut out[..TILE * TILE * N];
    for column in (0..TILE).step_by(LANES) {
        let mut lines = [&[][..]; LANES];
        for (lane, line) in lines.iter_mut().enumerate() {
            *line =
                &bytes[start.wrapping_add_signed((column + lane) as isize * stride)..][..TILE * N];
            // The same column of the next tile across.
            let next = stride.wrapping_mul(TILE as isize);
            prefetch(line.as_ptr().wrapping_offset(next), TILE * N + 1);
        }
        for row in (0..TILE).step_by(LANES) {
            let mut square = [_mm_setzero_si128(); LANES];
            for (register, line) in square.iter_mut().zip(lines) {
                // SAFETY: the slice has the 16 bytes that are read.
                *register = unsafe { _mm_loadu_si128(line[row * N..][..16].as_ptr().cast()) };
            }
            for _ in 0..LANES.ilog2() {
                let old = square;
                for pair in 0..LANES / 2 {
                    let (a, b) = (old[pair], old[pair + LANES / 2]);
                    (square[2 * pair], square[2 * pair + 1]) = match N {
                        2 => (_mm_unpacklo_epi16(a, b), _mm_unpackhi_epi16(a, b)),
                        4 => (_mm_unpacklo_epi32(a, b), _mm_unpackhi_epi32(a, b)),
                        _ => (_mm_unpacklo_epi64(a, b), _mm_unpackhi_epi64(a, b)),
                    };
                }
            }
            for (lane, register) in square.into_iter().enumerate() {
                let to = &mut out[position(TILE, row + lane, column) * N..][..16];
                // SAFETY: the slice has the 16 bytes that are written.
                unsafe { _mm_storeu_si128(to.as_mut_ptr().cast(), register) };
            }
        }
    }
}
