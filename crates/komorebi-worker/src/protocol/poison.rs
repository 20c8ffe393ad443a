//! What fills memory that nothing has written, so that a kernel which uses it gets a wrong answer.
//!
//! The values are finite, since the matrix unit would hide a NaN that is multiplied by zero. Their
//! signs alternate along every row and column of a tile, so that both a maximum and a minimum show
//! them, and their sizes differ, so that they do not cancel in a sum.

use komorebi_tile::{FACE, Format, TILE};

/// Every byte of a negative element: -1.2e17 as bf16 or f32.
const NEGATIVE: u8 = 0xDB;
/// Every byte of a positive element: 1.5e16.
const POSITIVE: u8 = 0x5A;
/// A byte of bfp4 holds one element of each sign: these are for even rows and for odd ones.
const NIBBLES: [u8; 2] = [0x3D, 0xD3];

/// Fills a page of any size, as if it held tiles of this format and height.
pub fn fill(page: &mut [u8], format: Format, tile_rows: u32) {
    let row_bytes = match format.element_bytes() {
        Some(bytes) => FACE * bytes as usize,
        None if format == Format::Bfp8 => FACE,
        None => FACE / 2,
    };
    // A tile of block float starts with an exponent for each row of a face.
    let data_bytes = tile_rows as usize * TILE / FACE * row_bytes;
    let exponents = page.len().min(format.short_tile_bytes(tile_rows) as usize - data_bytes);
    let (exponents, data) = page.split_at_mut(exponents);
    exponents.fill(NEGATIVE);
    for (row, bytes) in data.chunks_mut(row_bytes).enumerate() {
        for (column, element) in bytes.chunks_mut(row_bytes.div_ceil(FACE)).enumerate() {
            element.fill(match format {
                Format::Bfp4 => NIBBLES[row % 2],
                _ => [NEGATIVE, POSITIVE][(row + column) % 2],
            });
        }
    }
}
