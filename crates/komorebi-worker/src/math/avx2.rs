//! The kernels written for AVX2 and FMA.
//!
//! One micro-kernel keeps a few rows of a register in vector registers and runs down the 32 rows of
//! a right operand. That operand is either unpacked already, or widened on the way from its page.
//! Each element sums in the order of k, as the plain loops do, so the bits are the same.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use komorebi_tile::{FACE, Format, TILE, position};

use super::bits::{BF16, NAN};
use super::matmul::Ahead;
use super::{Page, Tile};

type Row = [f32; TILE];

/// Proof that the host has AVX2 and FMA.
#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
    }

    pub fn unpack_bf16(self, page: Page, mask: u32, out: &mut Tile) {
        // SAFETY: `self` proves the features.
        unsafe { unpack_bf16(page, mask, out) }
    }

    pub fn transpose(self, tile: &mut Tile) {
        // SAFETY: `self` proves the features.
        unsafe { transpose(tile) }
    }

    /// `dst += left x right`, for as many rows as `left` has.
    pub fn product(self, left: &[Row], right: &Tile, wide: bool, ahead: Ahead, dst: &mut Tile) {
        // SAFETY: `self` proves the features.
        unsafe { product(left, right, wide, ahead, dst) }
    }

    /// The same for a few rows, straight from the right page, keeping its bits in `mask`. Returns
    /// false, having done nothing, if the page is better unpacked first.
    pub fn stream(self, left: &[Row], right: Page, mask: u32, wide: bool, dst: &mut Tile) -> bool {
        // SAFETY: `self` proves the features.
        left.len() <= 8 && right.rows == 32 && unsafe { stream(left, right, mask, wide, dst) }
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
fn prefetch<const HINT: i32>(address: usize, lines: usize) {
    for line in 0..lines {
        _mm_prefetch::<HINT>(std::ptr::without_provenance(address.wrapping_add(64 * line)));
    }
}

/// A right operand, which the micro-kernel reads in face rows.
trait Right {
    /// Whether a face row comes as columns 0-3, 8-11 and 4-7, 12-15, instead of 0-7 and 8-15.
    const CROSSED: bool = false;

    /// The 16 elements of row `k` in the left (0) or right (1) half.
    ///
    /// # Safety
    /// The host must have AVX2 and FMA.
    unsafe fn face_row(&self, k: usize, half: usize) -> [__m256; 2];
}

impl Right for Tile {
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn face_row(&self, k: usize, half: usize) -> [__m256; 2] {
        let row = &self.0[k * TILE + half * FACE..];
        [load_floats(row), load_floats(&row[8..])]
    }
}

/// A page of bf16, of which the bits in `mask` count.
struct Bf16Page<'a> {
    bytes: &'a [u8; 2 * TILE * TILE],
    mask: __m256i,
}

/// Applies `mask` to 16 bf16 and makes the denormals zero.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn clean(values: __m256i, mask: __m256i) -> __m256i {
    let exponents = _mm256_and_si256(values, _mm256_set1_epi16(0x7F80));
    _mm256_sign_epi16(_mm256_and_si256(values, mask), exponents)
}

#[inline]
#[target_feature(enable = "avx2,fma")]
fn widen_crossed(values: __m256i) -> [__m256; 2] {
    let zero = _mm256_setzero_si256();
    [
        _mm256_castsi256_ps(_mm256_unpacklo_epi16(zero, values)),
        _mm256_castsi256_ps(_mm256_unpackhi_epi16(zero, values)),
    ]
}

impl Right for Bf16Page<'_> {
    const CROSSED: bool = true;

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn face_row(&self, k: usize, half: usize) -> [__m256; 2] {
        widen_crossed(clean(load(&self.bytes[2 * position(TILE, k, half * FACE)..]), self.mask))
    }
}

/// A page of block float as two's-complement bytes, and the worth of 1 in each face row.
#[repr(align(32))]
struct Blocks {
    elements: [__m256i; TILE],
    scales: [f32; 2 * TILE],
}

impl Blocks {
    /// Returns `None` for a page with an infinity or with values near the denormals, whose
    /// elements are not simply multiples of a scale.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn read(page: Page, mask: u32) -> Option<Self> {
        let (exponents, data) = page.bytes.split_at(2 * TILE);
        let (mut scales, mut odd) = ([0.0; 2 * TILE], false);
        for (scale, &exponent) in scales.iter_mut().zip(exponents) {
            odd |= matches!(exponent, 1..=6 | 255);
            *scale = f32::from_bits(u32::from(exponent.saturating_sub(6)) << 23);
        }
        let mut lowest = _mm256_setzero_si256();
        let mut signed = |bytes: __m256i, magnitudes: __m256i| {
            lowest = _mm256_min_epi8(lowest, bytes);
            _mm256_sign_epi8(magnitudes, bytes)
        };
        let elements = if page.format == Format::Bfp8 {
            // Of 7 bits, LoFi multiplies the first 5 that follow the leading zeros.
            let [short, long] = if mask & BF16 == BF16 { [0x7F; 2] } else { [0x7E, 0x7C] };
            let kept = [0x7F, 0x7F, short, short, long, long, long, long];
            let kept = _mm256_set1_epi64x(i64::from_le_bytes(kept));
            let data = &data[..TILE * TILE];
            std::array::from_fn(|index| {
                let bytes = load(&data[32 * index..]);
                let top = _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), _mm256_set1_epi8(7));
                signed(bytes, _mm256_and_si256(bytes, _mm256_shuffle_epi8(kept, top)))
            })
        } else {
            let data = &data[..TILE * TILE / 2];
            std::array::from_fn(|index| {
                // SAFETY: the slice has the 16 bytes that are read.
                let pairs = unsafe { _mm_loadu_si128(data[16 * index..][..16].as_ptr().cast()) };
                let spread = _mm256_mullo_epi16(_mm256_cvtepu8_epi16(pairs), _mm256_set1_epi16(16));
                let both = _mm256_or_si256(spread, _mm256_slli_epi16::<4>(spread));
                let bytes = _mm256_and_si256(both, _mm256_set1_epi8(-16));
                signed(bytes, _mm256_and_si256(both, _mm256_set1_epi8(0x70)))
            })
        };
        let infinite = _mm256_movemask_epi8(_mm256_cmpeq_epi8(lowest, _mm256_set1_epi8(i8::MIN)));
        (!odd && infinite == 0).then_some(Self { elements, scales })
    }
}

impl Right for Blocks {
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn face_row(&self, k: usize, half: usize) -> [__m256; 2] {
        let index = position(TILE, k, half * FACE) / FACE;
        let scale = _mm256_set1_ps(self.scales[index]);
        let widen = |eighth: usize| {
            // SAFETY: `index` is below 64, as `scales` has shown, so `elements` has these 8 bytes.
            let bytes = unsafe {
                _mm_loadl_epi64(self.elements.as_ptr().cast::<u64>().add(2 * index + eighth).cast())
            };
            _mm256_mul_ps(_mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(bytes)), scale)
        };
        [widen(0), widen(1)]
    }
}

/// Changes between the crossed order of columns and the plain one, if `R` needs it.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn cross<R: Right>([a, b]: [__m256; 2]) -> [__m256; 2] {
    if R::CROSSED {
        [_mm256_permute2f128_ps::<0x20>(a, b), _mm256_permute2f128_ps::<0x31>(a, b)]
    } else {
        [a, b]
    }
}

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

#[target_feature(enable = "avx2,fma")]
fn product(left: &[Row], right: &Tile, wide: bool, ahead: Ahead, dst: &mut Tile) {
    let dst = dst.rows_mut();
    if left.len() < FACE {
        return few_rows(left, right, wide, dst);
    }
    // 6 rows fill the vector registers, and 5 still have enough sums in flight to hide latency.
    for top in (0..left.len()).step_by(FACE) {
        for (row, rows) in [(top, 6), (top + 6, 5), (top + 11, 5)] {
            for half in 0..2 {
                prefetch::<_MM_HINT_T0>(ahead.register + 128 * row + 64 * rows * half, 6);
                let part = 64 * (row + 3 * half);
                prefetch::<_MM_HINT_T0>(ahead.page + part, 3);
                prefetch::<_MM_HINT_T1>(ahead.later[0] + part, 3);
                prefetch::<_MM_HINT_T1>(ahead.later[1] + part, 3);
                if rows == 6 {
                    kernel::<6, 1, _>(&left[row..], right, half, wide, &mut dst[row..]);
                } else {
                    kernel::<5, 1, _>(&left[row..], right, half, wide, &mut dst[row..]);
                }
            }
        }
    }
}

#[target_feature(enable = "avx2,fma")]
fn stream(left: &[Row], right: Page, mask: u32, wide: bool, dst: &mut Tile) -> bool {
    match (right.format, right.bytes.first_chunk()) {
        (Format::Bf16, Some(bytes)) => {
            let page = Bf16Page { bytes, mask: _mm256_set1_epi16((mask >> 16) as i16) };
            few_rows(left, &page, wide, dst.rows_mut());
            true
        }
        (Format::Bfp8 | Format::Bfp4, _) => {
            let blocks = Blocks::read(right, mask);
            blocks
                .as_ref()
                .inspect(|&blocks| few_rows(left, blocks, wide, dst.rows_mut()))
                .is_some()
        }
        _ => false,
    }
}

#[target_feature(enable = "avx2,fma")]
fn unpack_bf16(page: Page, mask: u32, out: &mut Tile) {
    let mask = _mm256_set1_epi16((mask >> 16) as i16);
    let (height, from) = (page.rows as usize, page.bytes.as_chunks::<{ 2 * FACE }>().0);
    let face_rows = height.min(FACE);
    for (faces, rows) in from[..2 * height].chunks(2 * FACE).zip(out.rows_mut().chunks_mut(FACE)) {
        let (left, right) = faces.split_at(face_rows);
        for (row, (left, right)) in rows.iter_mut().zip(left.iter().zip(right)) {
            for (half, from) in [left, right].into_iter().enumerate() {
                let values = _mm256_permute4x64_epi64::<0b11_01_10_00>(clean(load(from), mask));
                let [low, high] = widen_crossed(values);
                store_floats(&mut row[half * FACE..], low);
                store_floats(&mut row[half * FACE + 8..], high);
            }
        }
    }
}

#[target_feature(enable = "avx2,fma")]
fn transpose(tile: &mut Tile) {
    let transposed = |tile: &Tile, row: usize, column: usize| {
        let mut square = [_mm256_setzero_ps(); 8];
        for (index, line) in square.iter_mut().enumerate() {
            *line = load_floats(&tile.rows()[row + index][column..]);
        }
        for _ in 0..2 {
            let old = square;
            for index in [0, 1, 4, 5] {
                let (a, b, to) = (old[index], old[index + 2], index + index % 2);
                (square[to], square[to + 1]) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
            }
        }
        for index in 0..4 {
            [square[index], square[index + 4]] =
                cross::<Bf16Page>([square[index], square[index + 4]]);
        }
        square
    };
    for row in (0..TILE).step_by(8) {
        for column in (0..=row).step_by(8) {
            let (below, above) = (transposed(tile, row, column), transposed(tile, column, row));
            for index in 0..8 {
                store_floats(&mut tile.rows_mut()[column + index][row..], below[index]);
                store_floats(&mut tile.rows_mut()[row + index][column..], above[index]);
            }
        }
    }
}
