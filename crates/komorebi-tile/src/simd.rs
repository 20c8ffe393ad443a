//! Everything that depends on the processor. Other hosts take the plain loops.
#![allow(unsafe_code)]

#[cfg(not(target_arch = "x86_64"))]
pub(crate) use plain::*;
#[cfg(target_arch = "x86_64")]
pub(crate) use x86::*;

#[cfg(not(target_arch = "x86_64"))]
mod plain {
    pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    pub(crate) fn prefetch(_: *const u8, _: usize) {}

    pub(crate) fn transpose_tile(_: &crate::gather::Patch, _: &mut [u8]) -> bool {
        false
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use crate::gather::Patch;
    use crate::{TILE, position};

    /// Runs `work`, which must be `#[inline(always)]`, compiled for AVX2 if the host has it.
    #[inline(always)]
    pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        if is_x86_feature_detected!("avx2") {
            // SAFETY: AVX2 was just detected.
            unsafe { with_avx2(work) }
        } else {
            work()
        }
    }

    /// Asks for `bytes` bytes at `start` to be cached. They need not exist.
    #[inline(always)]
    pub(crate) fn prefetch(start: *const u8, bytes: usize) {
        for line in 0..bytes.div_ceil(64) {
            // SAFETY: a prefetch never faults, and every x86-64 has SSE.
            unsafe { _mm_prefetch::<_MM_HINT_T1>(start.wrapping_add(line * 64).cast()) }
        }
    }

    /// Gathers a whole tile whose columns are contiguous. Returns false if it has no way to.
    pub(crate) fn transpose_tile(patch: &Patch, out: &mut [u8]) -> bool {
        // SAFETY: every x86-64 has SSE2.
        unsafe {
            match patch.element_bytes {
                2 => transpose::<2, 8>(patch, out),
                4 => transpose::<4, 4>(patch, out),
                8 => transpose::<8, 2>(patch, out),
                _ => return false,
            }
        }
        true
    }

    /// Transposes squares of `LANES` elements of `N` bytes, one register a column.
    #[target_feature(enable = "sse2")]
    fn transpose<const N: usize, const LANES: usize>(patch: &Patch, out: &mut [u8]) {
        let out = &mut out[..TILE * TILE * N];
        for column in (0..TILE).step_by(LANES) {
            let mut lines = [&[][..]; LANES];
            for (lane, line) in lines.iter_mut().enumerate() {
                *line = &patch.bytes[patch.at(0, column + lane)..][..TILE * N];
                // The same column of the next tile across.
                let next = patch.column_stride.wrapping_mul((TILE * N) as isize);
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
}
