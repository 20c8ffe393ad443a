//! Pages as operands of `vdpbf16ps`, which stay in the order of faces and fill half of a [`Tile`].
//!
//! Each function fetches the page at `next` meanwhile. It returns false for a page that it cannot
//! take: one that is not bf16 or block float, or whose elements are not all ordinary.

use std::arch::x86_64::*;

use komorebi_tile::{FACE, Format, TILE};

use super::super::avx2::prefetch;
use super::super::values::{Page, Tile};
use super::decoder::{BF16, BFP4, BFP8, Decoder};
use super::memory::{lanes, load, store, transposed};

type Line = [f32; FACE];

#[inline(always)]
fn lines(tile: &mut Tile) -> &mut [Line] {
    &mut tile.0.as_chunks_mut().0[..TILE]
}

/// A right operand, in the decoder's lines.
#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
pub fn down_columns(page: &Page, mask: u32, next: usize, out: &mut Tile) -> bool {
    match page.format {
        _ if page.rows != TILE as u32 => false,
        Format::Bf16 => decode::<BF16>(page.bytes, mask, next, lines(out)),
        Format::Bfp8 => decode::<BFP8>(page.bytes, mask, next, lines(out)),
        Format::Bfp4 => decode::<BFP4>(page.bytes, mask, next, lines(out)),
        _ => false,
    }
}

#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
fn decode<const N: usize>(page: &[u8], mask: u32, next: usize, out: &mut [Line]) -> bool {
    let mut decoder = Decoder::<N, 255>::new(mask);
    let (header, pieces) = Decoder::<N, 255>::pieces(page).split_at(Decoder::<N, 255>::HEADER);
    // Block float comes as large as it can be. Then subtracting from its exponents keeps zeros as
    // they are, and an exponent of zero can take away everything.
    let mut losses = [0_i32; TILE];
    if let [header] = header {
        prefetch(next + 64 * pieces.len(), 1);
        for (losses, exponents) in losses.chunks_mut(FACE).zip(decoder.exponents(header)) {
            let loss = _mm512_slli_epi16::<7>(_mm512_sub_epi16(_mm512_set1_epi16(255), exponents));
            let zeros = _mm512_testn_epi16_mask(exponents, exponents);
            store(losses, _mm512_mask_set1_epi16(loss, zeros, -1));
        }
        // Loads broadcast them for free, where the compiler would shuffle registers.
        std::hint::black_box(&mut losses);
    }
    for (index, piece) in pieces.iter().enumerate() {
        prefetch(next + 64 * index, 1);
        for (at, line) in (N * index..).zip(decoder.lines(piece)) {
            let loss = _mm512_set1_epi32(if N == BF16 { 0 } else { losses[at] });
            store(&mut out[at], _mm512_subs_epu16(line, loss));
        }
    }
    decoder.are_ordinary()
}

/// A left operand: each pair is in the place of its two elements in the page, the first one high.
#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
pub fn along_rows(page: &Page, mask: u32, next: usize, out: &mut Tile) -> bool {
    if page.format == Format::Bf16 {
        let mut decoder = Decoder::<BF16, 0>::new(mask);
        let pieces = &page.bytes.as_chunks::<64>().0[..page.rows as usize];
        for (index, (piece, to)) in pieces.iter().zip(lines(out)).enumerate() {
            prefetch(next + 64 * index, 1);
            store(to, _mm512_rol_epi32::<16>(decoder.words(load(piece))));
        }
        return decoder.are_ordinary();
    }
    if !down_columns(page, mask, next, out) {
        return false;
    }
    let order = lanes!(u16, |word| ((word % FACE) ^ 1) * 2 + 1 - word / FACE);
    for line in lines(out) {
        let words = _mm512_permutexvar_epi16(order, load(line));
        store(line, words);
    }
    true
}

/// [`down_columns`] of a page's transpose.
#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
pub fn of_transpose(page: &Page, mask: u32, next: usize, out: &mut Tile) -> bool {
    if page.rows != TILE as u32 || !along_rows(page, mask, next, out) {
        return false;
    }
    let turned = |face: &[Line; 8]| transposed::<8>(|index| load(&face[index]));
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
