//! Eight lanes of `i32`.

use std::arch::x86_64::*;

use super::super::lanes::{Lanes, OnLanes};
use super::memory::{load, store_floats};

/// Made only in [`on_lanes`], so a value shows that the host has AVX2 and FMA.
#[derive(Clone, Copy)]
struct Eight(__m256i);

#[target_feature(enable = "avx2,fma")]
pub fn on_lanes(work: impl OnLanes) {
    work.run(Eight(_mm256_setzero_si256()));
}

/// Methods that are one instruction each.
macro_rules! instructions {
    ($($name:ident($this:ident $(, $other:ident: $type:ty)?) = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name($this $(, $other: $type)?) -> Self {
            // SAFETY: `self` shows that the host has the instruction.
            Self(unsafe { $body })
        }
    )*};
}

impl Lanes for Eight {
    const COUNT: usize = 8;

    instructions! {
        splat(self, value: i32) = _mm256_set1_epi32(value);
        load(self, from: &[f32]) = load(from);
        add(self, other: Self) = _mm256_add_epi32(self.0, other.0);
        sub(self, other: Self) = _mm256_sub_epi32(self.0, other.0);
        mul(self, other: Self) = _mm256_mullo_epi32(self.0, other.0);
        and(self, other: Self) = _mm256_and_si256(self.0, other.0);
        and_not(self, other: Self) = _mm256_andnot_si256(other.0, self.0);
        or(self, other: Self) = _mm256_or_si256(self.0, other.0);
        max(self, other: Self) = _mm256_max_epi32(self.0, other.0);
        above(self, other: Self) = _mm256_cmpgt_epi32(self.0, other.0);
        with_sign_of(self, other: Self) = _mm256_sign_epi32(self.0, other.0);
        shift_left(self, other: Self) = _mm256_sllv_epi32(self.0, other.0);
        shift_right(self, other: Self) = _mm256_srav_epi32(self.0, other.0);
        to_float(self) = _mm256_castps_si256(_mm256_cvtepi32_ps(self.0));
    }

    #[inline(always)]
    fn store(self, to: &mut [f32]) {
        // SAFETY: `self` shows that the host has the instruction.
        unsafe { store_floats(to, _mm256_castsi256_ps(self.0)) }
    }
}
