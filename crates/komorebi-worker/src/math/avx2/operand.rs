//! The forms of a right operand, each of which yields face rows of singles.

use std::arch::x86_64::*;

use komorebi_tile::{FACE, Format, TILE, position};

use super::super::bits::{EXPONENT, HIGH_B};
use super::{Page, Tile, load, load_floats, prefetch};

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

/// A page of block float as two's-complement bytes, and the worth of 1 in each face row.
#[repr(align(32))]
pub struct Blocks {
    elements: [__m256i; TILE],
    scales: [f32; 2 * TILE],
}

impl Blocks {
    /// Returns `None` for a short tile, and for a page with an infinity or with values near the
    /// denormals, whose elements are not simply multiples of a scale.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    pub fn read(page: Page, mask: u32) -> Option<Self> {
        if page.rows != 32 {
            return None;
        }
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
            let [short, long] = if mask & HIGH_B == HIGH_B { [0x7F; 2] } else { [0x7E, 0x7C] };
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
            // Adding zero makes a product of -0 into the +0 that the plain loops give.
            let whole = _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(bytes));
            _mm256_fmadd_ps(whole, scale, _mm256_setzero_ps())
        };
        [widen(0), widen(1)]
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
