//! Block float: the 16 elements of a face row share one exponent.
//!
//! A tile starts with one exponent byte for each face row, padded to 16 bytes. Signs and
//! magnitudes follow: a byte each in `Bfp8`, and a nibble each in `Bfp4`, the first element in the
//! low one. A magnitude includes its leading one, so that the largest element of a row has the
//! magnitude's top bit set.

use crate::{FACE, Format, Isa, exponent_bytes};

/// The bits of the single that a `Bfp8` element stands for. A `Bfp4` element goes in the high
/// nibble.
///
/// As on a card, a sign with no magnitude is minus infinity. Values below the normal range are 0.
#[inline(always)]
pub fn widen(exponent: u8, element: u8) -> u32 {
    let sign = u32::from(element & 0x80) << 24;
    let magnitude = i32::from(element & 0x7F);
    let bits = (magnitude as f32).to_bits() as i32 + ((i32::from(exponent) - 127 - 6) << 23);
    if magnitude == 0 {
        if sign == 0 { 0 } else { 0xFF80_0000 }
    } else if bits < 1 << 23 {
        0
    } else {
        sign | bits as u32
    }
}

/// Rounds a face row as tt-metal's host does, to magnitudes of `BITS` bits under a sign.
#[inline(always)]
fn round<const BITS: u32>(row: &[[u8; 4]; FACE]) -> (u8, [u32; FACE]) {
    let mut elements = [0; FACE];
    let mut shared = 0;
    for (element, bytes) in elements.iter_mut().zip(row) {
        *element = u32::from_le_bytes(*bytes);
        shared = shared.max(*element >> 23 & 0xFF);
    }
    let dropped = 24 - BITS;
    for element in &mut elements {
        let exponent = *element >> 23 & 0xFF;
        let significand = if exponent == 0 { 0 } else { *element & 0x7F_FFFF | 0x80_0000 };
        let aligned = significand >> (shared - exponent).min(31);
        let nearest = (aligned + (1 << (dropped - 1)) - 1 + (aligned >> dropped & 1)) >> dropped;
        let magnitude = nearest.min((1 << BITS) - 1);
        *element = if magnitude == 0 { 0 } else { *element >> 31 << BITS | magnitude };
    }
    (shared as u8, elements)
}

/// Packs a tile of singles, which are in the order of its faces.
pub(crate) fn pack(format: Format, height: usize, singles: &[u8], out: &mut [u8]) {
    let (exponents, data) = out.split_at_mut(exponent_bytes(height));
    exponents[2 * height..].fill(0);
    let rows = singles.as_chunks::<4>().0.as_chunks::<FACE>().0.iter().zip(exponents);
    Isa::active().run(
        #[inline(always)]
        || {
            if format == Format::Bfp8 {
                for ((row, exponent), bytes) in rows.zip(data.as_chunks_mut::<FACE>().0) {
                    let (shared, elements) = round::<7>(row);
                    *exponent = shared;
                    for (byte, element) in bytes.iter_mut().zip(elements) {
                        *byte = element as u8;
                    }
                }
            } else {
                for ((row, exponent), bytes) in rows.zip(data.as_chunks_mut::<{ FACE / 2 }>().0) {
                    let (shared, elements) = round::<3>(row);
                    *exponent = shared;
                    for (byte, [low, high]) in bytes.iter_mut().zip(elements.as_chunks().0) {
                        *byte = (low | high << 4) as u8;
                    }
                }
            }
        },
    );
}

/// Unpacks a tile to singles, in the order of its faces.
pub(crate) fn unpack(format: Format, height: usize, page: &[u8], singles: &mut [u8]) {
    let (exponents, data) = page.split_at(exponent_bytes(height));
    Isa::active().run(
        #[inline(always)]
        || {
            let mut shared = [[0; FACE]; 64];
            for (row, &exponent) in shared.iter_mut().zip(exponents) {
                *row = [exponent; FACE];
            }
            let mut nibbles = [[0; 2]; 512];
            let elements = if format == Format::Bfp8 {
                data
            } else {
                for (pair, byte) in nibbles.iter_mut().zip(data) {
                    *pair = [byte << 4, byte & 0xF0];
                }
                nibbles.as_flattened()
            };
            let inputs = shared.as_flattened().iter().zip(elements);
            for (single, (&exponent, &element)) in singles.as_chunks_mut().0.iter_mut().zip(inputs)
            {
                *single = widen(exponent, element).to_le_bytes();
            }
        },
    );
}
