//! The forms of a right operand, each of which yields face rows of singles.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

use komorebi_tile::{FACE, Format, TILE, position};

use super::super::bits::{BF16, EXPONENT, HIGH_B};
use super::super::values::{Page, Tile};
use super::memory::{load, load_floats, prefetch};

/// A right operand, which the micro-kernel reads in face rows.
pub trait Right {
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

/// A whole page of `N` bytes an element, of which the bits in `mask` count.
pub struct Plain<'a, const N: usize> {
    elements: &'a [[u8; N]; TILE * TILE],
    mask: u32,
    /// The address of a page to fetch as this one is read.
    next: usize,
}

pub type Bf16Page<'a> = Plain<'a, 2>;
pub type F32Page<'a> = Plain<'a, 4>;

impl<'a, const N: usize> Plain<'a, N> {
    /// Returns `None` for a short tile.
    #[inline]
    pub fn read(page: Page<'a>, mask: u32, next: usize) -> Option<Self> {
        let elements = page.bytes.as_chunks().0.first_chunk().filter(|_| page.rows == 32)?;
        Some(Self { elements, mask, next })
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    fn at(&self, k: usize, half: usize) -> &[[u8; N]] {
        if half == 0 {
            prefetch(self.next + k * TILE * N, TILE * N / 64);
        }
        &self.elements[position(TILE, k, half * FACE)..][..FACE]
    }
}

/// The rows of a whole page of bf16, face after face.
pub type FaceRows = [[u8; 2 * FACE]; 2 * TILE];

#[inline]
pub fn bf16_rows<'a>(page: Page<'a>) -> Option<&'a FaceRows> {
    let whole = (page.format, page.rows) == (Format::Bf16, TILE as u32);
    page.bytes.as_chunks().0.first_chunk().filter(|_| whole)
}

/// The place among [`FaceRows`] of row `k` in the left (0) or right (1) half.
#[inline(always)]
pub const fn face_row(k: usize, half: usize) -> usize {
    k / FACE * TILE + half * FACE + k % FACE
}

/// The columns of the two vectors that [`widen_crossed`] gives.
pub const CROSSED: [[usize; 2]; 2] = [[0, 8], [4, 12]];

/// Applies `mask` to 16 bf16 and makes the denormals zero.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub fn clean(values: __m256i, mask: u32) -> __m256i {
    let mask = _mm256_set1_epi16((mask >> 16) as i16);
    let exponents = _mm256_and_si256(values, _mm256_set1_epi16(0x7F80));
    _mm256_sign_epi16(_mm256_and_si256(values, mask), exponents)
}

#[inline]
#[target_feature(enable = "avx2,fma")]
pub fn widen_crossed(values: __m256i) -> [__m256; 2] {
    let zero = _mm256_setzero_si256();
    [
        _mm256_castsi256_ps(_mm256_unpacklo_epi16(zero, values)),
        _mm256_castsi256_ps(_mm256_unpackhi_epi16(zero, values)),
    ]
}

/// The even ones of 16 bf16, and the odd ones.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub fn widen_alternate(values: __m256i) -> [__m256; 2] {
    [
        _mm256_castsi256_ps(_mm256_slli_epi32::<16>(values)),
        _mm256_castsi256_ps(_mm256_and_si256(values, _mm256_set1_epi32(BF16 as i32))),
    ]
}

/// Transposes the low halves of four vectors, and their high halves.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub fn transposed([a, b, c, d]: [__m256; 4]) -> [__m256; 4] {
    let (low, more_low) = (_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
    let (high, more_high) = (_mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d));
    [
        _mm256_shuffle_ps::<0x44>(low, more_low),
        _mm256_shuffle_ps::<0xEE>(low, more_low),
        _mm256_shuffle_ps::<0x44>(high, more_high),
        _mm256_shuffle_ps::<0xEE>(high, more_high),
    ]
}

impl Right for Bf16Page<'_> {
    const CROSSED: bool = true;

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn face_row(&self, k: usize, half: usize) -> [__m256; 2] {
        widen_crossed(clean(load(self.at(k, half)), self.mask))
    }
}

impl Right for F32Page<'_> {
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn face_row(&self, k: usize, half: usize) -> [__m256; 2] {
        let clean = |values| {
            let exponents = _mm256_and_si256(values, _mm256_set1_epi32(EXPONENT as i32));
            let kept = _mm256_and_si256(values, _mm256_set1_epi32(self.mask as i32));
            _mm256_castsi256_ps(_mm256_sign_epi32(kept, exponents))
        };
        let row = self.at(k, half);
        [clean(load(row)), clean(load(&row[8..]))]
    }
}

/// A page of block float as two's-complement bytes, with a scale for each face row.
pub struct Blocks<'a> {
    elements: &'a [[i8; FACE]; 2 * TILE],
    /// The worth of 1 in a 32-bit lane whose top byte is an element.
    scales: &'a [f32; 2 * TILE],
}

/// The lowest exponent whose scale is a normal single: 6 places of magnitude and 24 of the lane.
const LOWEST_EXPONENT: u8 = 6 + 24 + 1;

impl Blocks<'_> {
    /// Lends `work` the page in this form. Returns `None` instead for a short tile, and for a page
    /// with an infinity or with very small values, which are not simply multiples of a scale.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub fn with(page: Page, mask: u32, work: impl FnOnce(&Blocks)) -> Option<()> {
        if page.rows != 32 {
            return None;
        }
        let (exponents, data) = page.bytes.split_first_chunk::<{ 2 * TILE }>()?;
        let mut scales = [0.0; 2 * TILE];
        for (scale, &exponent) in scales.iter_mut().zip(exponents) {
            *scale = f32::from_bits(u32::from(exponent.saturating_sub(LOWEST_EXPONENT - 1)) << 23);
        }
        // Less one, the usable exponents are 255 (zeros) and those from the lowest up to 253.
        let mut unusable = _mm256_setzero_si256();
        for exponents in exponents.as_chunks::<32>().0 {
            let below = _mm256_sub_epi8(load(exponents), _mm256_set1_epi8(1));
            let short = _mm256_subs_epu8(_mm256_set1_epi8(LOWEST_EXPONENT as i8 - 1), below);
            let infinite = _mm256_cmpeq_epi8(below, _mm256_set1_epi8(254u8 as i8));
            unusable = _mm256_or_si256(unusable, _mm256_or_si256(short, infinite));
        }
        // A sign with no magnitude, which is minus infinity, is the lowest byte.
        let mut lowest = _mm256_setzero_si256();
        let mut elements = [MaybeUninit::uninit(); TILE];
        if page.format == Format::Bfp4 {
            let value =
                [0, 16, 32, 48, 64, 80, 96, 112, -128, -16, -32, -48, -64, -80, -96, -112i8];
            let (value, nibble) = (twice(&value), _mm256_set1_epi8(0xF));
            let pairs = elements.as_chunks_mut().0.iter_mut();
            for ([first, second], bytes) in pairs.zip(data[..512].as_chunks::<32>().0) {
                let bytes = _mm256_permute4x64_epi64::<0b11_01_10_00>(load(bytes));
                let even = _mm256_shuffle_epi8(value, _mm256_and_si256(bytes, nibble));
                let odd = _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), nibble);
                let odd = _mm256_shuffle_epi8(value, odd);
                lowest = _mm256_min_epi8(lowest, _mm256_min_epi8(even, odd));
                first.write(_mm256_unpacklo_epi8(even, odd));
                second.write(_mm256_unpackhi_epi8(even, odd));
            }
        } else {
            // Of 7 bits, LoFi multiplies the first 5 that follow the leading zeros.
            let lofi = _mm256_set1_epi64x(0x7C7C_7C7C_7E7E_7F7F);
            for (element, bytes) in elements.iter_mut().zip(data[..1024].as_chunks::<32>().0) {
                let bytes = load(bytes);
                let kept = if mask & HIGH_B == HIGH_B {
                    _mm256_set1_epi8(0x7F)
                } else {
                    let top = _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), _mm256_set1_epi8(7));
                    _mm256_shuffle_epi8(lofi, top)
                };
                lowest = _mm256_min_epi8(lowest, bytes);
                element.write(_mm256_sign_epi8(_mm256_and_si256(bytes, kept), bytes));
            }
        }
        unusable = _mm256_or_si256(unusable, _mm256_cmpeq_epi8(lowest, _mm256_set1_epi8(i8::MIN)));
        // SAFETY: either loop above has written all 1024 bytes.
        let elements = unsafe { &*elements.as_ptr().cast() };
        (_mm256_testz_si256(unusable, unusable) == 1)
            .then(|| work(&Blocks { elements, scales: &scales }))
    }
}

/// 16 bytes in both halves of a vector.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn twice(bytes: &[i8; 16]) -> __m256i {
    // SAFETY: the array has the 16 bytes that are read.
    _mm256_broadcastsi128_si256(unsafe { _mm_loadu_si128(bytes.as_ptr().cast()) })
}

impl Right for Blocks<'_> {
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn face_row(&self, k: usize, half: usize) -> [__m256; 2] {
        let index = position(TILE, k, half * FACE) / FACE;
        let (scale, bytes) = (_mm256_set1_ps(self.scales[index]), twice(&self.elements[index]));
        let widen = |first: i32| {
            let columns = _mm256_add_epi32(
                _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
                _mm256_set1_epi32(first),
            );
            let to_top =
                _mm256_or_si256(_mm256_slli_epi32::<24>(columns), _mm256_set1_epi32(0x80_8080));
            let whole = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, to_top));
            // Adding zero makes a product of -0 into the +0 that the plain loops give.
            _mm256_fmadd_ps(whole, scale, _mm256_setzero_ps())
        };
        [widen(0), widen(8)]
    }
}

/// Changes between the crossed order of columns and the plain one, if `R` needs it.
#[inline]
#[target_feature(enable = "avx2,fma")]
pub fn cross<R: Right>([a, b]: [__m256; 2]) -> [__m256; 2] {
    if R::CROSSED {
        [_mm256_permute2f128_ps::<0x20>(a, b), _mm256_permute2f128_ps::<0x31>(a, b)]
    } else {
        [a, b]
    }
}
