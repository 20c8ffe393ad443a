//! From the bytes of bf16 or block float to operands of `vdpbf16ps`.
//!
//! A *line* is a vector with two rows of a face: each 32-bit lane has a column's pair of elements.
//! The instruction takes a lane's high half first, so that has the upper row.
//!
//! An element is *ordinary* if it is zero or at least 2^-56 in magnitude. Then it is a multiple of
//! 2^-63, so no product of two is denormal.

use std::arch::x86_64::*;

use komorebi_tile::{FACE, TILE};

use super::memory::{lanes, load};

/// The exponent field of 2^-56.
const LOWEST_EXPONENT: i16 = 127 - 56;

/// The values of `N` for each format.
pub const BF16: usize = 1;
pub const BFP8: usize = 2;
pub const BFP4: usize = 4;

/// Decodes the format of which 64 bytes hold `N` lines. It gives block float as if each exponent
/// were `EXPONENT`.
pub struct Decoder<const N: usize, const EXPONENT: u32> {
    /// The bits that count of each bf16.
    mask: __m512i,
    /// What [`are_ordinary`](Self::are_ordinary) needs of the bytes so far.
    doubts: __m512i,
    /// Hidden from the compiler, which would make two instructions of a product with it.
    minus_two: __m512i,
}

impl<const N: usize, const EXPONENT: u32> Decoder<N, EXPONENT> {
    /// The exponents of a page take this many times 64 bytes.
    pub const HEADER: usize = (N != BF16) as usize;
    const MAGNITUDES: i8 = if N == BFP8 { 0x7F } else { 0x77 };

    #[inline]
    #[target_feature(enable = "avx512bf16,avx512vbmi")]
    pub fn new(mask: u32) -> Self {
        Self {
            mask: _mm512_set1_epi16((mask >> 16) as i16),
            doubts: _mm512_setzero_si512(),
            minus_two: _mm512_set1_epi16(std::hint::black_box(-2)),
        }
    }

    /// A whole page, in pieces for [`lines`](Self::lines) after its header.
    #[inline(always)]
    pub fn pieces(page: &[u8]) -> &[[u8; 64]] {
        &page.as_chunks().0[..Self::HEADER + TILE / N]
    }

    /// Takes 32 bf16 in any order, and gives the bits that count.
    #[inline]
    #[target_feature(enable = "avx512bf16,avx512vbmi")]
    pub fn words(&mut self, words: __m512i) -> __m512i {
        // Small magnitudes become the largest, and zero stays.
        let keys = _mm512_mullo_epi16(words, self.minus_two);
        self.doubts = _mm512_max_epu16(self.doubts, keys);
        _mm512_and_si512(words, self.mask)
    }

    /// The exponents of a page of block float: for each line of a page's upper or lower faces, the
    /// pair that its two rows have.
    #[inline]
    #[target_feature(enable = "avx512bf16,avx512vbmi")]
    pub fn exponents(&mut self, header: &[u8; 64]) -> [__m512i; 2] {
        let bytes = load(header);
        let below = _mm512_sub_epi8(bytes, _mm512_set1_epi8(1));
        let small = _mm512_cmplt_epu8_mask(below, _mm512_set1_epi8(LOWEST_EXPONENT as i8 - 1));
        self.doubts = _mm512_mask_set1_epi8(self.doubts, small, -1);
        let words = |order| _mm512_maskz_permutexvar_epi8(0x5555_5555_5555_5555, order, bytes);
        [words(lanes!(u16, |word| word ^ 1)), words(lanes!(u16, |word| TILE + (word ^ 1)))]
    }

    #[inline]
    #[target_feature(enable = "avx512bf16,avx512vbmi")]
    pub fn lines(&mut self, piece: &[u8; 64]) -> [__m512i; N] {
        let (bytes, mut lines) = (load(piece), [_mm512_setzero_si512(); N]);
        if N == BF16 {
            let order = lanes!(u16, |word| word / 2 + (1 - word % 2) * FACE);
            return [_mm512_permutexvar_epi16(order, self.words(bytes)); N];
        }
        // Any magnitude carries into the place of its sign.
        let magnitudes = _mm512_set1_epi8(Self::MAGNITUDES);
        let carried = _mm512_add_epi8(_mm512_and_si512(bytes, magnitudes), magnitudes);
        self.doubts = _mm512_or_si512(self.doubts, _mm512_andnot_si512(carried, bytes));
        match N {
            BFP8 => lines.copy_from_slice(&self.bfp8(bytes)),
            _ => lines.copy_from_slice(&Self::bfp4(bytes)),
        }
        lines
    }

    /// Whether all elements so far were ordinary. In block float, minus infinity (a sign with no
    /// magnitude) is not, and only the exponent of the others counts.
    #[inline]
    #[target_feature(enable = "avx512bf16,avx512vbmi")]
    pub fn are_ordinary(&self) -> bool {
        if N == BF16 {
            _mm512_cmpgt_epu16_mask(self.doubts, _mm512_set1_epi16(-(LOWEST_EXPONENT << 8))) == 0
        } else {
            _mm512_test_epi8_mask(self.doubts, _mm512_set1_epi8(!Self::MAGNITUDES)) == 0
        }
    }

    /// The bf16 of a magnitude of 7 bits, of which 6 follow the point.
    const fn value(magnitude: usize) -> u32 {
        let whole = (magnitude as f32).to_bits() >> 16;
        if magnitude == 0 { 0 } else { whole + (EXPONENT << 7) - ((127 + 6) << 7) }
    }

    /// Looks up each element's low byte and its high byte.
    #[inline]
    #[target_feature(enable = "avx512bf16,avx512vbmi")]
    fn bfp8(&self, bytes: __m512i) -> [__m512i; 2] {
        // The low 8 bytes of each 16 go to the first line, and the high 8 to the second.
        let order =
            lanes!(u8, |at| (at % 16 / 8 * 2 + 1 - at % 2) * FACE + at / 16 * 4 + at % 8 / 2);
        let bytes = _mm512_permutexvar_epi8(order, bytes);
        let kept = |low| _mm512_and_si512(low, _mm512_shuffle_epi8(self.mask, lanes!(u8, |at| 0)));
        let low = [lanes!(u8, |at| Self::value(at)), lanes!(u8, |at| Self::value(64 + at))];
        let low = _mm512_permutex2var_epi8(kept(low[0]), bytes, kept(low[1]));
        let high =
            [lanes!(u8, |at| Self::value(at) >> 8), lanes!(u8, |at| Self::value(64 + at) >> 8)];
        let high = _mm512_permutex2var_epi8(high[0], bytes, high[1]);
        let high = _mm512_or_si512(high, _mm512_and_si512(bytes, _mm512_set1_epi8(i8::MIN)));
        [_mm512_unpacklo_epi8(low, high), _mm512_unpackhi_epi8(low, high)]
    }

    /// Gathers eight rows of two columns in each 64 bits, and looks up each nibble. Every fidelity
    /// multiplies all three bits.
    #[inline]
    #[target_feature(enable = "avx512bf16,avx512vbmi")]
    fn bfp4(bytes: __m512i) -> [__m512i; 4] {
        let columns = _mm512_permutexvar_epi8(lanes!(u8, |at| at % 8 * 8 + at / 8), bytes);
        let values = lanes!(u16, |at| Self::value(at % 8 * 16) | (at as u32 & 8) << 12);
        let first = lanes!(u16, |word| (1 - word % 2) * 8 + word % 4 / 2 * 4);
        let line = |index: i16| {
            let places = _mm512_add_epi16(first, _mm512_set1_epi16(16 * index));
            _mm512_permutexvar_epi16(_mm512_multishift_epi64_epi8(places, columns), values)
        };
        [line(0), line(1), line(2), line(3)]
    }
}
