//! The packer: from a register to a page's faces. Unlike the host, it rounds ties away from zero.

use komorebi_tile::{FACE, Format, Isa, TILE, exponent_bytes, position};

use super::bits::{
    BF16, EXPONENT, SIGN, canonical, flush, flush_signed, keeping, round_away, round_even,
    without_nan,
};
use super::isa::row_by_row;
use super::{Mode, Tile, Unit};

/// Whether the packer can add to a page of this format.
pub fn packer_accumulates(format: Format) -> bool {
    matches!(format, Format::F32 | Format::Bf16)
}

impl Unit {
    /// `pack_tile`: writes the first `rows` rows of `tile` as a page at the start of `out`.
    ///
    /// `accumulate` adds to the page instead. It has no effect unless [`packer_accumulates`].
    pub fn pack(
        &mut self,
        mode: Mode,
        tile: &Tile,
        format: Format,
        rows: u32,
        accumulate: bool,
        out: &mut [u8],
    ) {
        let (isa, from) = (self.kernels.isa, &tile.0[..rows as usize * TILE]);
        let out = &mut out[..format.short_tile_bytes(rows) as usize];
        let wide = mode.fp32_registers;
        let single = move |bits| if wide { bits } else { to_bf16(bits) };
        let high_half = |bits: u32| ((bits >> 16) as u16).to_le_bytes();
        match format {
            Format::F32 if accumulate => elements(isa, from, out, move |bits, old| {
                add(f32::from_le_bytes(old), f32::from_bits(single(bits))).to_le_bytes()
            }),
            Format::F32 if !wide => elements(isa, from, out, |bits, _| to_bf16(bits).to_le_bytes()),
            Format::F32 | Format::I32 | Format::U32 => {
                elements(isa, from, out, |bits, _| bits.to_le_bytes());
            }
            Format::Bf16 if accumulate => elements(isa, from, out, |bits, old| {
                high_half(add_bf16(u32::from(u16::from_le_bytes(old)) << 16, to_bf16(bits)))
            }),
            Format::Bf16 if (self.kernels.pack_bf16)(tile, out) => {}
            Format::Bf16 => elements(isa, from, out, |bits, _| high_half(to_bf16(bits))),
            Format::Bfp8 | Format::Bfp4 if mode.precise_bfp8 => {
                block_float(isa, from, format, out, move |bits| flush(single(bits)) & BF16);
            }
            Format::Bfp8 | Format::Bfp4 => block_float(isa, from, format, out, move |bits| {
                flush((without_nan(single(bits)) + (1 << 16)) & keeping(6))
            }),
            Format::U16 => elements(isa, from, out, |bits, _| (bits as u16).to_le_bytes()),
            Format::U8 => elements(isa, from, out, |bits, _| [(bits as i32).clamp(0, 255) as u8]),
            other => panic!("a Tensix cannot pack {other}"),
        }
    }
}

#[inline(always)]
fn to_bf16(bits: u32) -> u32 {
    flush(round_away(without_nan(bits)))
}

#[inline(always)]
fn add(old: f32, new: f32) -> f32 {
    flush_signed(canonical(flush_signed(old) + flush_signed(new)))
}

/// A NaN already in the page counts as larger than any number and smaller than infinity.
#[inline(always)]
fn add_bf16(old: u32, new: u32) -> u32 {
    let outweighed = old & !SIGN > EXPONENT && new & !SIGN == EXPONENT;
    let old = if outweighed { 0 } else { without_nan(old) };
    round_even(add(f32::from_bits(old), f32::from_bits(new))).to_bits()
}

/// Each face row of the register, with its index in the page.
#[inline(always)]
fn face_rows(from: &[f32]) -> impl Iterator<Item = (usize, &[f32; FACE])> {
    let height = from.len() / TILE;
    let rows = from.as_chunks().0.iter().enumerate();
    rows.map(move |(index, row)| (position(height, index / 2, index % 2 * FACE) / FACE, row))
}

/// Replaces each element by `narrow` of the register's bits and the element's old bytes.
#[inline(always)]
fn elements<const N: usize>(
    isa: Isa,
    from: &[f32],
    out: &mut [u8],
    narrow: impl Fn(u32, [u8; N]) -> [u8; N],
) {
    let to = out.as_chunks_mut::<N>().0.as_chunks_mut::<FACE>().0;
    isa.run(
        #[inline(always)]
        move || {
            for (index, &row) in face_rows(from) {
                row_by_row();
                let mut elements = to[index];
                for (element, value) in elements.iter_mut().zip(&row) {
                    *element = narrow(value.to_bits(), *element);
                }
                to[index] = elements;
            }
        },
    );
}

/// Packs block float from values that `first` has brought down to bf16 or less.
#[inline(never)]
fn block_float(isa: Isa, from: &[f32], format: Format, out: &mut [u8], first: impl Fn(u32) -> u32) {
    let (exponents, data) = out.split_at_mut(exponent_bytes(from.len() / TILE));
    let kept = if format == Format::Bfp8 { 0x7F } else { 0x70 };
    isa.run(
        #[inline(always)]
        move || {
            let (mut values, mut shared) = ([[0u16; FACE]; 2 * TILE], [[0u8; FACE]; 2 * TILE]);
            for (index, row) in face_rows(from) {
                row_by_row();
                let (mut halves, mut largest) = ([0; FACE], 0);
                for (half, value) in halves.iter_mut().zip(row) {
                    *half = (first(value.to_bits()) >> 16) as u16;
                    largest = largest.max(*half << 1);
                }
                exponents[index] = (largest >> 8) as u8;
                (values[index], shared[index]) = (halves, [(largest >> 8) as u8; FACE]);
            }
            let packed = &mut [0u8; TILE * TILE][..from.len()];
            let inputs = values.as_flattened().iter().zip(shared.as_flattened());
            for (element, (&value, &shared)) in packed.iter_mut().zip(inputs) {
                let (value, shared) = (u32::from(value), u32::from(shared));
                let significand = if value == 0 { 0 } else { value & 0x7F | 0x80 };
                let halves = significand >> (shared - (value >> 7 & 0xFF)).min(8);
                let magnitude = ((halves + 1) >> 1).min(0x7F) & kept;
                *element = if magnitude == 0 { 0 } else { value >> 8 & 0x80 | magnitude } as u8;
            }
            if format == Format::Bfp8 {
                data.copy_from_slice(packed);
            } else {
                for (byte, [low, high]) in data.iter_mut().zip(packed.as_chunks().0) {
                    *byte = low >> 4 | high;
                }
            }
        },
    );
}
