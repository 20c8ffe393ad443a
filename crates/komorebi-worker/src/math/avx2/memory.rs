//! Loads, stores and prefetches.

use std::arch::x86_64::*;

#[inline]
#[target_feature(enable = "avx2,fma")]
pub fn load<T: Copy>(from: &[T]) -> __m256i {
    // SAFETY: the slice has the 32 bytes that are read; callers pass numbers, which have no padding.
    unsafe { _mm256_loadu_si256(from[..32 / size_of::<T>()].as_ptr().cast()) }
}

#[inline]
#[target_feature(enable = "avx2,fma")]
pub fn load_floats(from: &[f32]) -> __m256 {
    _mm256_castsi256_ps(load(from))
}

#[inline]
#[target_feature(enable = "avx2,fma")]
pub fn store_floats(to: &mut [f32], value: __m256) {
    // SAFETY: the slice has the 8 singles that are written.
    unsafe { _mm256_storeu_ps(to[..8].as_mut_ptr(), value) }
}

/// 16 bytes from each of two places. This is quicker than moving halves between registers.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub fn load_halves<T: Copy>(low: &[T], high: &[T]) -> __m256i {
    let [low, high] = [&low[..16 / size_of::<T>()], &high[..16 / size_of::<T>()]];
    // SAFETY: each slice has the 16 bytes that are read; callers pass numbers.
    unsafe { _mm256_loadu2_m128i(high.as_ptr().cast(), low.as_ptr().cast()) }
}

/// Four singles from each of two places in `from`.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub fn load_apart(from: &[f32], [low, high]: [usize; 2]) -> __m256 {
    _mm256_castsi256_ps(load_halves(&from[low..], &from[high..]))
}

#[inline]
#[target_feature(enable = "avx2,fma")]
pub fn store_apart(to: &mut [f32], [low, high]: [usize; 2], value: __m256) {
    // SAFETY: each slice has the 4 singles that are written.
    unsafe {
        _mm_storeu_ps(to[low..][..4].as_mut_ptr(), _mm256_castps256_ps128(value));
        _mm_storeu_ps(to[high..][..4].as_mut_ptr(), _mm256_extractf128_ps::<1>(value));
    }
}

#[inline]
#[target_feature(enable = "avx2,fma")]
pub fn store(to: &mut [u8; 32], value: __m256i) {
    // SAFETY: the array has the 32 bytes that are written.
    unsafe { _mm256_storeu_si256(to.as_mut_ptr().cast(), value) }
}

#[inline(always)]
pub fn prefetch(address: usize, lines: usize) {
    for line in 0..lines {
        let line = std::ptr::without_provenance(address.wrapping_add(64 * line));
        // SAFETY: a prefetch never faults, and every x86-64 has SSE.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line) };
    }
}

/// Asks for all of an operand, more lines at a time than its loads would. It is unlikely to be used
/// again, so it should not push cores' state out of the caches.
#[inline(always)]
pub fn prefetch_once(bytes: &[u8]) {
    for line in bytes.as_chunks::<64>().0 {
        // SAFETY: a prefetch never faults, and every x86-64 has SSE.
        unsafe { _mm_prefetch::<_MM_HINT_NTA>(line.as_ptr().cast()) };
    }
}
