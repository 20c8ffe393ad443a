//! The kernels written for AVX2 and FMA.
//!
//! One micro-kernel keeps a few rows of a register in vector registers and runs down the 32 rows of
//! a right operand. That operand is either unpacked already, or widened on the way from its page.
//! Each element sums in the order of k, as the plain loops do, so the bits are the same.
#![allow(unsafe_code)]

mod kernel;
mod lanes;
mod operand;
mod unpack;

use std::arch::x86_64::*;

use komorebi_tile::{Format, TILE};

use super::lanes::OnLanes;
use super::matmul::Ahead;
use super::{Page, Tile};

type Row = [f32; TILE];

/// Proof that the host has AVX2 and FMA.
#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        matches!(komorebi_tile::Isa::active(), komorebi_tile::Isa::Avx2 { .. }).then_some(Self(()))
    }

    pub fn on_lanes(self, work: impl OnLanes) {
        // SAFETY: `self` proves the features.
        unsafe { lanes::run(work) }
    }

    /// Unpacks a page, keeping the bits in `mask`. Returns false if it is left to the plain loops.
    pub fn unpack(self, page: Page, mask: u32, out: &mut Tile) -> bool {
        // SAFETY: `self` proves the features.
        unsafe { unpack::unpack(page, mask, out) }
    }

    pub fn transpose(self, tile: &mut Tile) {
        // SAFETY: `self` proves the features.
        unsafe { unpack::transpose(tile) }
    }

    /// `dst += left x right`, for as many rows as `left` has.
    pub fn product(self, left: &[Row], right: &Tile, wide: bool, ahead: Ahead, dst: &mut Tile) {
        // SAFETY: `self` proves the features.
        unsafe { kernel::product(left, right, wide, ahead, dst) }
    }

    /// The same for one row and all pages of a block, while those at the addresses `after` are
    /// fetched. Returns false, having done nothing, unless they are an even number of whole tiles of
    /// bf16.
    pub fn one_row(
        self,
        left: &Row,
        (right, mask): (&[Page], u32),
        wide: bool,
        after: [usize; 2],
        dst: &mut [Tile],
    ) -> bool {
        let suits = right.len().is_multiple_of(2)
            && right.iter().all(|page| (page.format, page.rows) == (Format::Bf16, TILE as u32));
        // SAFETY: `self` proves the features.
        suits.then(|| unsafe { kernel::one_row(left, (right, mask), wide, after, dst) }).is_some()
    }

    /// The same for a few rows, straight from the right page, while the page at address `next` is
    /// fetched. Returns false, having done nothing, if the page is better unpacked first.
    pub fn stream(
        self,
        left: &[Row],
        (right, mask): (Page, u32),
        wide: bool,
        next: usize,
        dst: &mut Tile,
    ) -> bool {
        // Beyond 4 rows a page is read once for each 4, which is too dear for block float.
        let most = if right.format.element_bytes().is_some() { 8 } else { 4 };
        // SAFETY: `self` proves the features.
        left.len() <= most && unsafe { kernel::stream(left, right, mask, wide, next, dst) }
    }
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn load<T: Copy>(from: &[T]) -> __m256i {
    // SAFETY: the slice has the 32 bytes that are read; callers pass numbers, which have no padding.
    unsafe { _mm256_loadu_si256(from[..32 / size_of::<T>()].as_ptr().cast()) }
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn load_floats(from: &[f32]) -> __m256 {
    _mm256_castsi256_ps(load(from))
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn store_floats(to: &mut [f32], value: __m256) {
    // SAFETY: the slice has the 8 singles that are written.
    unsafe { _mm256_storeu_ps(to[..8].as_mut_ptr(), value) }
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn prefetch(address: usize, lines: usize) {
    for line in 0..lines {
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address.wrapping_add(64 * line)));
    }
}
