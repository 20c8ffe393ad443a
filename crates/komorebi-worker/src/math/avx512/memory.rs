//! Loads, stores, constant vectors and transposes.

use std::arch::x86_64::*;

#[inline]
#[target_feature(enable = "avx512f")]
pub fn load<T: Copy>(from: &[T]) -> __m512i {
    // SAFETY: the slice has the 64 bytes that are read; callers pass numbers, which have no padding.
    unsafe { _mm512_loadu_si512(from[..64 / size_of::<T>()].as_ptr().cast()) }
}

#[inline]
#[target_feature(enable = "avx512f")]
pub fn load_floats(from: &[f32]) -> __m512 {
    _mm512_castsi512_ps(load(from))
}

#[inline]
#[target_feature(enable = "avx512f")]
pub fn store<T: Copy>(to: &mut [T], value: __m512i) {
    // SAFETY: the slice has the 64 bytes that are written; callers pass numbers, which any bits are.
    unsafe { _mm512_storeu_si512(to[..64 / size_of::<T>()].as_mut_ptr().cast(), value) }
}

#[inline]
#[target_feature(enable = "avx512f")]
pub fn store_floats(to: &mut [f32], value: __m512) {
    store(to, _mm512_castps_si512(value));
}

/// A constant vector, from an expression for each lane.
macro_rules! lanes {
    ($type:ty, |$lane:ident| $value:expr) => {
        $crate::math::avx512::memory::load(
            const {
                let (mut lanes, mut $lane) = ([0; 64 / size_of::<$type>()], 0_usize);
                while $lane < lanes.len() {
                    lanes[$lane] = $value as $type;
                    $lane += 1;
                }
                &{ lanes }
            },
        )
    };
}
pub(super) use lanes;

/// The `N` columns of a matrix with 16 rows. `vector` gives its `N` vectors, row after row.
#[inline]
#[target_feature(enable = "avx512f")]
pub fn transposed<const N: usize>(vector: impl Fn(usize) -> __m512i) -> [__m512i; N] {
    let orders = [lanes!(u32, |lane| 2 * lane), lanes!(u32, |lane| 2 * lane + 1)];
    let mut all = [_mm512_setzero_si512(); N];
    all.iter_mut().enumerate().for_each(|(index, it)| *it = vector(index));
    // Each step moves the lowest bit of an element's place to the top.
    for _ in 0..N.ilog2() {
        let old = all;
        for (index, it) in all.iter_mut().enumerate() {
            let first = 2 * index % N;
            *it = _mm512_permutex2var_epi32(old[first], orders[2 * index / N], old[first + 1]);
        }
    }
    all
}
