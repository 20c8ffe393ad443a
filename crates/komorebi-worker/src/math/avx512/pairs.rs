//! Pages of bf16 or block float as operands of `vdpbf16ps`.
//!
//! A 32-bit lane holds two steps of k. The instruction takes the high half first, so that has the
//! earlier step. The operands stay in the order of faces, and fill half of a [`Tile`].
//!
//! Each function returns false for a page that it cannot take: one of another format, or with a
//! nonzero element below 2^-56. The others are multiples of 2^-63, so no product is denormal.

use std::arch::x86_64::*;

use komorebi_tile::{FACE, Format, TILE};

use super::super::avx2::prefetch;
use super::super::values::{Page, Tile};
use super::memory::{lanes, load, store};

/// The exponent field of 2^-56.
const LOWEST_EXPONENT: i16 = 127 - 56;

/// A vector of pairs.
pub type Line = [f32; FACE];

#[inline(always)]
fn lines(tile: &mut Tile) -> &mut [Line] {
    &mut tile.0.as_chunks_mut().0[..TILE]
}

/// A right operand: each line has two rows of a face. It fetches the page at `next` meanwhile.
#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
pub fn down_columns(page: &Page, mask: u32, next: usize, out: &mut Tile) -> bool {
    let (mask, out) = (_mm512_set1_epi16((mask >> 16) as i16), lines(out));
    match page.format {
        _ if page.rows != TILE as u32 => false,
        Format::Bf16 => {
            let order = lanes!(u16, |word| word / 2 + (1 - word % 2) * FACE);
            bf16(page.bytes, next, out, |words| {
                _mm512_permutexvar_epi16(order, _mm512_and_si512(words, mask))
            })
        }
        Format::Bfp8 => block_float(page.bytes, mask, next, out, |bytes| bfp8(bytes)),
        Format::Bfp4 => block_float(page.bytes, mask, next, out, |bytes| bfp4(bytes)),
        _ => false,
    }
}

/// A left operand: each pair is in the place of its two elements in the page.
#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
pub fn along_rows(page: &Page, mask: u32, next: usize, out: &mut Tile) -> bool {
    if page.format == Format::Bf16 {
        let mask = _mm512_set1_epi16((mask >> 16) as i16);
        return bf16(page.bytes, next, &mut lines(out)[..page.rows as usize], |words| {
            _mm512_rol_epi32::<16>(_mm512_and_si512(words, mask))
        });
    }
    let order = lanes!(u16, |word| ((word % FACE) ^ 1) * 2 + 1 - word / FACE);
    let usable = down_columns(page, mask, next, out);
    for line in lines(out) {
        let words = _mm512_permutexvar_epi16(order, load(line));
        store(line, words);
    }
    usable
}

/// [`down_columns`] of a page's transpose.
#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
pub fn transposed(page: &Page, mask: u32, next: usize, out: &mut Tile) -> bool {
    if page.rows != TILE as u32 || !along_rows(page, mask, next, out) {
        return false;
    }
    let orders = [lanes!(u32, |lane| 2 * lane), lanes!(u32, |lane| 2 * lane + 1)];
    // A face has 16 x 8 pairs. Each step moves the lowest bit of a pair's place to the top.
    let turned = |face: &[Line; 8]| {
        let mut lines = [_mm512_setzero_si512(); 8];
        lines.iter_mut().zip(face).for_each(|(line, from)| *line = load(from));
        for _ in 0..3 {
            let old = lines;
            for (index, line) in lines.iter_mut().enumerate() {
                let first = index % 4 * 2;
                *line = _mm512_permutex2var_epi32(old[first], orders[index / 4], old[first + 1]);
            }
        }
        lines
    };
    let put = |face: &mut [Line; 8], lines: [__m512i; 8]| {
        face.iter_mut().zip(lines).for_each(|(to, line)| store(to, line));
    };
    let faces = lines(out).as_chunks_mut().0;
    let below = turned(&faces[2]);
    for (from, to) in [(0, 0), (1, 2), (3, 3)] {
        let lines = turned(&faces[from]);
        put(&mut faces[to], lines);
    }
    put(&mut faces[1], below);
    true
}

#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
fn bf16(page: &[u8], next: usize, out: &mut [Line], arrange: impl Fn(__m512i) -> __m512i) -> bool {
    // Twice the least magnitude, less one, so that zeros count as the largest.
    let mut least = _mm512_set1_epi16(-1);
    for (index, (from, to)) in page.as_chunks::<64>().0[..out.len()].iter().zip(out).enumerate() {
        prefetch(next + 64 * index, 1);
        let words = load(from);
        let doubled = _mm512_add_epi16(words, words);
        least = _mm512_min_epu16(least, _mm512_sub_epi16(doubled, _mm512_set1_epi16(1)));
        store(to, arrange(words));
    }
    _mm512_cmplt_epu16_mask(least, _mm512_set1_epi16((LOWEST_EXPONENT << 8) - 1)) == 0
}

/// `widen` makes 64 bytes into `N` lines, as if their exponents were 255. A sign with no magnitude,
/// which is minus infinity, also gives false.
#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
fn block_float<const N: usize>(
    page: &[u8],
    mask: __m512i,
    next: usize,
    out: &mut [Line],
    widen: impl Fn(__m512i) -> [__m512i; N],
) -> bool {
    let (exponents, elements) = (load(page), &page[64..].as_chunks::<64>().0[..TILE / N]);
    prefetch(next, 1);
    // What each face row's words lose. With an exponent of zero, that is everything.
    let mut losses = [0_i32; TILE];
    for (half, losses) in losses.chunks_mut(FACE).enumerate() {
        let order =
            _mm512_add_epi8(lanes!(u16, |word| word ^ 1), _mm512_set1_epi8(32 * half as i8));
        let words = _mm512_maskz_permutexvar_epi8(0x5555_5555_5555_5555, order, exponents);
        let loss = _mm512_slli_epi16::<7>(_mm512_sub_epi16(_mm512_set1_epi16(255), words));
        let zeros = _mm512_testn_epi16_mask(words, words);
        store(losses, _mm512_mask_mov_epi16(loss, zeros, _mm512_set1_epi16(-1)));
    }
    // Loads broadcast them for free, where the compiler would shuffle registers.
    let losses = std::hint::black_box(&losses).as_chunks::<N>().0;
    let magnitudes = _mm512_set1_epi8(if N == 2 { 0x7F } else { 0x77 });
    let mut bare_signs = _mm512_setzero_si512();
    for (index, to) in out.as_chunks_mut::<N>().0.iter_mut().enumerate() {
        prefetch(next + 64 + 64 * index, 1);
        let bytes = load(&elements[index]);
        // Any magnitude carries into the place of its sign.
        let carried = _mm512_add_epi8(_mm512_and_si512(bytes, magnitudes), magnitudes);
        bare_signs = _mm512_or_si512(bare_signs, _mm512_andnot_si512(carried, bytes));
        for ((to, words), &loss) in to.iter_mut().zip(widen(bytes)).zip(&losses[index]) {
            store(to, _mm512_and_si512(_mm512_subs_epu16(words, _mm512_set1_epi32(loss)), mask));
        }
    }
    let below = _mm512_sub_epi8(exponents, _mm512_set1_epi8(1));
    let small = _mm512_cmplt_epu8_mask(below, _mm512_set1_epi8(LOWEST_EXPONENT as i8 - 1));
    small | _mm512_test_epi8_mask(bare_signs, _mm512_xor_si512(magnitudes, _mm512_set1_epi8(-1)))
        == 0
}

/// The bf16 of a magnitude of 7 bits under an exponent of 255.
const fn largest(magnitude: usize) -> u32 {
    if magnitude == 0 { 0 } else { ((magnitude as f32).to_bits() >> 16) + ((255 - 133) << 7) }
}

/// Looks up each element's low byte and its high byte.
#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
fn bfp8(bytes: __m512i) -> [__m512i; 2] {
    // The low 8 bytes of each 16 go to the first line, and the high 8 to the second.
    let order = lanes!(u8, |at| (at % 16 / 8 * 2 + 1 - at % 2) * FACE + at / 16 * 4 + at % 8 / 2);
    let bytes = _mm512_permutexvar_epi8(order, bytes);
    let low = [lanes!(u8, |at| largest(at)), lanes!(u8, |at| largest(64 + at))];
    let high = [lanes!(u8, |at| largest(at) >> 8), lanes!(u8, |at| largest(64 + at) >> 8)];
    let low = _mm512_permutex2var_epi8(low[0], bytes, low[1]);
    let high = _mm512_permutex2var_epi8(high[0], bytes, high[1]);
    let high = _mm512_or_si512(high, _mm512_and_si512(bytes, _mm512_set1_epi8(i8::MIN)));
    [_mm512_unpacklo_epi8(low, high), _mm512_unpackhi_epi8(low, high)]
}

/// Gathers eight rows of two columns in each 64 bits, and looks up each nibble.
#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
fn bfp4(bytes: __m512i) -> [__m512i; 4] {
    let columns = _mm512_permutexvar_epi8(lanes!(u8, |at| at % 8 * 8 + at / 8), bytes);
    let values = lanes!(u16, |at| largest(at % 8 * 16) | (at as u32 & 8) << 12);
    let first = lanes!(u16, |word| (1 - word % 2) * 8 + word % 4 / 2 * 4);
    let line = |index: i16| {
        let places = _mm512_add_epi16(first, _mm512_set1_epi16(16 * index));
        _mm512_permutexvar_epi16(_mm512_multishift_epi64_epi8(places, columns), values)
    };
    [line(0), line(1), line(2), line(3)]
}
