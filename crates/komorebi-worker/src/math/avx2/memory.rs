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

#[inline]
#[target_feature(enable = "avx2,fma")]
pub fn prefetch(address: usize, lines: usize) {
    for line in 0..lines {
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address.wrapping_add(64 * line)));
    }
}
