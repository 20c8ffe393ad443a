//! Operations on pages of bf16 or f32 of any height, in one pass. A face row is one vector.

use std::arch::x86_64::*;

use komorebi_tile::{FACE, Format, TILE};

use super::super::{
    avx2::prefetch_once,
    bits::{BF16, EXPONENT, TF32},
    kernels::{Elementwise, RowPooling},
    values::{Binary, Broadcast, Page, Pool, Row, Tile},
};
use super::memory::{lanes, load, load_floats, store, store_floats, transposed};
use super::sums::{round_to_bf16, store_sums};

/// A page of `N` bytes an element, of which the bits in `mask` count.
#[derive(Clone, Copy)]
struct Floats<'a, const N: usize> {
    bytes: &'a [u8],
    height: usize,
    mask: u32,
}

/// Evaluates `$work` with `$floats` as the [`Floats`] of a page, or gives false for another format.
macro_rules! with_floats {
    ($page:expr, $mask:expr, |$floats:ident| $work:expr) => {{
        let (bytes, height, mask) = ($page.bytes, $page.rows as usize, $mask);
        match $page.format {
            Format::Bf16 => {
                let $floats = Floats::<2> { bytes, height, mask };
                $work
            }
            Format::F32 => {
                let $floats = Floats::<4> { bytes, height, mask };
                $work
            }
            _ => false,
        }
    }};
}

impl<'a, const N: usize> Floats<'a, N> {
    /// The bytes of the upper (0) or lower (1) faces: the left one, and the right one.
    #[inline(always)]
    fn faces(self, down: usize) -> [&'a [u8]; 2] {
        let bytes = self.height.min(FACE) * FACE * N;
        self.bytes[2 * down * bytes..][..2 * bytes].split_at(bytes).into()
    }

    /// The rows of those faces, each in two halves.
    #[inline(always)]
    fn rows(self, down: usize) -> impl Iterator<Item = (&'a [[u8; N]; FACE], &'a [[u8; N]; FACE])> {
        let [left, right] = self.faces(down).map(|face| face.as_chunks().0.as_chunks().0);
        left.iter().zip(right)
    }

    /// Applies the mask to singles, and makes the denormals zero.
    #[inline]
    #[target_feature(enable = "avx512bf16,avx512vbmi")]
    fn clean(self, bits: __m512i) -> __m512 {
        let normal = _mm512_test_epi32_mask(bits, _mm512_set1_epi32(EXPONENT as i32));
        let mask = _mm512_set1_epi32(self.mask as i32);
        _mm512_castsi512_ps(_mm512_maskz_and_epi32(normal, bits, mask))
    }

    #[inline]
    #[target_feature(enable = "avx512bf16,avx512vbmi")]
    fn half(self, row: &[[u8; N]; FACE]) -> __m512 {
        if N == 4 {
            return self.clean(load(row));
        }
        // SAFETY: the array has the 32 bytes that are read.
        let words = unsafe { _mm256_loadu_si256(row.as_ptr().cast()) };
        self.clean(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(words)))
    }

    /// Calls `visit` with each column of a face, in order. A short face has zeros below its rows.
    #[inline]
    #[target_feature(enable = "avx512bf16,avx512vbmi")]
    fn for_columns(self, face: &[u8], mut visit: impl FnMut(usize, __m512)) {
        let mut padded;
        let mut vectors = face.as_chunks::<64>().0;
        if self.height < FACE {
            padded = [[[0; 64]; 4]; N];
            padded.as_flattened_mut().as_flattened_mut()[..face.len()].copy_from_slice(face);
            vectors = padded.as_flattened();
        }
        let vectors = &vectors[..4 * N];
        if N == 4 {
            let columns = transposed::<FACE>(|index| load(&vectors[index]));
            return (0..FACE).for_each(|index| visit(index, self.clean(columns[index])));
        }
        for (index, two) in transposed::<8>(|index| load(&vectors[index])).into_iter().enumerate() {
            visit(2 * index, self.clean(_mm512_slli_epi32::<16>(two)));
            // The mask has no bits for the first of the two.
            visit(2 * index + 1, self.clean(two));
        }
    }
}

/// Leaves `dst` alone unless both pages are bf16 or f32, and `b` has the rows that are needed.
#[target_feature(enable = "avx512bf16,avx512vbmi")]
pub fn binary(how: Elementwise, [a, b]: [Page; 2], dst: &mut Tile) -> bool {
    (b.rows >= a.rows || matches!(how.broadcast, Broadcast::Row | Broadcast::Scalar))
        && with_floats!(a, how.masks[0], |a| with_floats!(b, how.masks[1], |b| {
            // Adding zero makes a product of -0 into the +0 that a cleared register gives.
            let zero = _mm512_setzero_ps();
            match how.op {
                Binary::Add => combine(how, a, b, dst, |a, b| _mm512_add_ps(a, b)),
                Binary::Sub => combine(how, a, b, dst, |a, b| _mm512_sub_ps(a, b)),
                Binary::Mul => combine(how, a, b, dst, |a, b| _mm512_fmadd_ps(a, b, zero)),
            }
            true
        }))
}

#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
fn combine<const A: usize, const B: usize>(
    Elementwise { broadcast, wide, .. }: Elementwise,
    a: Floats<A>,
    b: Floats<B>,
    dst: &mut Tile,
    op: impl Fn(__m512, __m512) -> __m512,
) {
    prefetch_once(a.bytes);
    if broadcast == Broadcast::None {
        prefetch_once(b.bytes);
    }
    let whole = |(left, right)| [b.half(left), b.half(right)];
    let first = |(left, _)| [_mm512_broadcastss_ps(_mm512_castps512_ps128(b.half(left))); 2];
    let put = |(to, (left, right)), b: [__m512; 2]| {
        store_sums(to, [op(a.half(left), b[0]), op(a.half(right), b[1])], wide);
    };
    for (down, to) in dst.rows_mut()[..a.height].chunks_mut(FACE).enumerate() {
        let rows = to.iter_mut().zip(a.rows(down));
        match broadcast {
            Broadcast::None => rows.zip(b.rows(down)).for_each(|(a, b)| put(a, whole(b))),
            Broadcast::Column => rows.zip(b.rows(down)).for_each(|(a, b)| put(a, first(b))),
            Broadcast::Row | Broadcast::Scalar => {
                let top = b.rows(0).next().expect("a page has a row");
                let b = if broadcast == Broadcast::Row { whole(top) } else { first(top) };
                rows.for_each(|a| put(a, b));
            }
        }
    }
}

/// Pools each row of a page into its element of `results`, in the order of its columns.
#[target_feature(enable = "avx512bf16,avx512vbmi")]
pub fn pool_rows(how: &RowPooling, page: Page, results: &mut Row) -> bool {
    let unweighted = || how.weights.as_flattened().iter().fold(true, |all, &it| all & (it == 1.0));
    (how.pool == Pool::Sum || unweighted())
        && with_floats!(page, how.mask, |page| {
            for (down, results) in results[..page.height.max(FACE)].chunks_mut(FACE).enumerate() {
                let pooled = pool(how, page, down, load_floats(results));
                store_floats(results, pooled);
            }
            true
        })
}

/// The same for the upper or the lower faces.
#[inline]
#[target_feature(enable = "avx512bf16,avx512vbmi")]
fn pool<const N: usize>(how: &RowPooling, page: Floats<N>, down: usize, mut all: __m512) -> __m512 {
    let masked = |bits, mask: u32| _mm512_and_si512(bits, _mm512_set1_epi32(mask as i32));
    // This turns the order of singles' bit patterns into that of integers, and back.
    let ordered =
        |bits| _mm512_xor_si512(bits, _mm512_srli_epi32::<1>(_mm512_srai_epi32::<31>(bits)));
    for (face, weights) in page.faces(down).into_iter().zip(&how.weights[2 * down..]) {
        if how.pool == Pool::Sum {
            page.for_columns(face, |index, column| {
                all = _mm512_fmadd_ps(_mm512_set1_ps(weights[index]), column, all);
            });
            all = if how.wide { all } else { round_to_bf16(all) };
        } else {
            let mut key = ordered(masked(_mm512_castps_si512(all), TF32));
            page.for_columns(face, |_, column| {
                key = _mm512_max_epi32(key, ordered(_mm512_castps_si512(column)));
            });
            all = _mm512_castsi512_ps(masked(ordered(key), if how.wide { !0 } else { BF16 }));
        }
    }
    all
}

/// Packs a whole register. It rounds on 16 bits, where a vector has two rows of a face.
#[target_feature(enable = "avx512bf16,avx512vbmi")]
pub fn pack(tile: &Tile, out: &mut [u8]) -> bool {
    let Some(out) = out.as_chunks_mut::<64>().0.first_chunk_mut::<TILE>() else { return false };
    let (sign, infinity) = (_mm512_set1_epi16(i16::MIN), _mm512_set1_epi16(0x7F80));
    for (pair, [upper, lower]) in tile.rows().as_chunks().0.iter().enumerate() {
        for half in 0..2 {
            let (upper, lower) = (load(&upper[half * FACE..]), load(&lower[half * FACE..]));
            let low = _mm512_permutex2var_epi16(upper, lanes!(u16, |word| 2 * word), lower);
            let high = _mm512_permutex2var_epi16(upper, lanes!(u16, |word| 2 * word + 1), lower);
            let rounded =
                _mm512_add_epi16(_mm512_andnot_si512(sign, high), _mm512_srli_epi16::<15>(low));
            let magnitude = _mm512_min_epu16(rounded, infinity);
            let signed = _mm512_or_si512(magnitude, _mm512_and_si512(high, sign));
            let normal = _mm512_test_epi16_mask(magnitude, infinity);
            let to = &mut out[pair / 8 * FACE + half * 8 + pair % 8];
            store(to, _mm512_maskz_mov_epi16(normal, signed));
        }
    }
    true
}
