//! The unpacker: from a page's faces to row-major singles.

use komorebi_tile::{FACE, Format, Isa, TILE, block, exponent_bytes, position};

use super::bits::{BF16, TF32, flush, without_nan};
use super::isa::row_by_row;
use super::{Mode, Page, Tile, Unit, kernels::Kernels};

impl Unit {
    /// `copy_tile`: overwrites as many rows of `dst` as the page has.
    ///
    /// Singles are cut to tf32, or to bf16 for a 16-bit register, unless `direct`
    /// (`UnpackToDestFp32`) takes them whole into a 32-bit one.
    pub fn copy(&mut self, mode: Mode, page: Page, direct: bool, dst: &mut Tile) {
        if direct && mode.fp32_registers && page.format == Format::F32 {
            elements(self.kernels.isa, page, dst, u32::from_le_bytes);
        } else {
            rows(&self.kernels, mode, page, !0, dst);
            // The way into a 32-bit register is an addition, of which no NaN comes out.
            if mode.exact && mode.fp32_registers && page.format.is_float() {
                for value in &mut dst.0[..page.rows as usize * TILE] {
                    *value = f32::from_bits(without_nan(value.to_bits()));
                }
            }
        }
    }

    /// `transpose_tile`: as [`copy`](Self::copy), with rows and columns exchanged. It overwrites
    /// all of `dst`; a short page leaves zeros on the right.
    pub fn transpose(&mut self, mode: Mode, page: Page, direct: bool, dst: &mut Tile) {
        self.copy(mode, page, direct, dst);
        dst.0[page.rows as usize * TILE..].fill(0.0);
        (self.kernels.transpose)(dst);
    }
}

/// The bits of a single that a source register holds when it is set up for `format`.
#[inline]
pub fn source_bits(mode: Mode, format: Format) -> u32 {
    if mode.fp32_registers && format == Format::F32 { TF32 } else { BF16 }
}

/// Unpacks a whole source register, with zeros below a short tile.
pub fn whole(kernels: &Kernels, mode: Mode, page: Page, mask: u32, out: &mut Tile) {
    rows(kernels, mode, page, mask, out);
    out.0[page.rows as usize * TILE..].fill(0.0);
}

/// The first row of each face, which is all that counts of a reduction's scaler. The upper faces of a
/// short tile stand for the lower too.
pub fn first_rows(
    kernels: &Kernels,
    mode: Mode,
    page: Page,
    scratch: &mut Tile,
) -> [[f32; FACE]; 4] {
    let mut lower = FACE % page.rows as usize;
    if (page.format, lower) == (Format::Bf16, FACE) {
        let face_rows = page.bytes.as_chunks::<{ 2 * FACE }>().0;
        let two_rows = [0, 2, 1, 3].map(|face| face_rows[face * FACE]);
        rows(kernels, mode, Page { bytes: two_rows.as_flattened(), rows: 2, ..page }, !0, scratch);
        lower = 1;
    } else {
        rows(kernels, mode, page, !0, scratch);
    }
    std::array::from_fn(|face| scratch.rows()[face / 2 * lower].as_chunks().0[face % 2])
}

/// Unpacks the rows that the page has. Floats keep the bits in `mask`, and denormals become zero.
pub fn rows(kernels: &Kernels, mode: Mode, page: Page, mask: u32, out: &mut Tile) {
    let (isa, mask) = (kernels.isa, mask & source_bits(mode, page.format));
    if !(mode.exact && page.format.element_bytes().is_none()) && (kernels.unpack)(page, mask, out) {
        return;
    }
    match page.format {
        Format::Bf16 => {
            elements(isa, page, out, |x| flush(u32::from(u16::from_le_bytes(x)) << 16) & mask);
        }
        Format::F32 => elements(isa, page, out, |x| flush(u32::from_le_bytes(x)) & mask),
        Format::Bfp8 | Format::Bfp4 if mode.exact => {
            block_float(isa, page, out, |exponent, x| flush(widen_wrapping(exponent, x)) & mask);
        }
        Format::Bfp8 | Format::Bfp4 => {
            block_float(isa, page, out, |exponent, x| block::widen(exponent, x) & mask);
        }
        Format::I32 | Format::U32 => elements(isa, page, out, u32::from_le_bytes),
        Format::U16 => elements(isa, page, out, |x| u16::from_le_bytes(x).into()),
        Format::U8 => elements(isa, page, out, |[x]| x.into()),
        other => panic!("a Tensix cannot unpack {other}"),
    }
}

/// As [`block::widen`], but an exponent that falls below zero wraps round, as on a card. No packer
/// makes such an element.
#[inline(always)]
fn widen_wrapping(exponent: u8, element: u8) -> u32 {
    let unscaled = block::widen(127, element);
    let scaled = unscaled.wrapping_add((u32::from(exponent) + 129) << 23);
    if element & 0x7F == 0 { unscaled } else { u32::from(element & 0x80) << 24 | scaled << 1 >> 1 }
}

/// Calls `fill` with each face row's index in the page and its place in `out`.
#[inline(always)]
fn face_rows(height: usize, out: &mut Tile, mut fill: impl FnMut(usize, &mut [f32; FACE])) {
    for (index, to) in out.0[..height * TILE].as_chunks_mut().0.iter_mut().enumerate() {
        row_by_row();
        fill(position(height, index / 2, index % 2 * FACE) / FACE, to);
    }
}

#[inline(always)]
fn elements<const N: usize>(isa: Isa, page: Page, out: &mut Tile, widen: impl Fn([u8; N]) -> u32) {
    let from = page.bytes.as_chunks::<N>().0.as_chunks::<FACE>().0;
    isa.run(
        #[inline(always)]
        move || {
            face_rows(
                page.rows as usize,
                out,
                #[inline(always)]
                |index, to| {
                    let mut row = [0.0; FACE];
                    for (value, bytes) in row.iter_mut().zip(&from[index]) {
                        *value = f32::from_bits(widen(*bytes));
                    }
                    *to = row;
                },
            );
        },
    );
}

#[inline(never)]
fn block_float(isa: Isa, page: Page, out: &mut Tile, widen: impl Fn(u8, u8) -> u32) {
    let height = page.rows as usize;
    let (exponents, data) = page.bytes.split_at(exponent_bytes(height));
    isa.run(
        #[inline(always)]
        move || {
            let mut nibbles;
            let data = if page.format == Format::Bfp8 {
                data
            } else {
                nibbles = [[0; 2]; TILE * TILE / 2];
                for (pair, byte) in nibbles.iter_mut().zip(&data[..height * FACE]) {
                    *pair = [byte << 4, byte & 0xF0];
                }
                nibbles.as_flattened()
            };
            let from = data.as_chunks::<FACE>().0;
            face_rows(
                height,
                out,
                #[inline(always)]
                |index, to| {
                    let (exponent, mut row) = (exponents[index], [0.0; FACE]);
                    for (value, &element) in row.iter_mut().zip(&from[index]) {
                        *value = f32::from_bits(widen(exponent, element));
                    }
                    *to = row;
                },
            );
        },
    );
}
