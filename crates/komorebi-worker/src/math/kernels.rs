//! The table of kernels that an instruction set may replace, and its portable entries.
//!
//! Every entry must give the bits of the portable code. Loops that the compiler vectorises well have
//! no entry: `Isa::run` compiles them for each set.

use komorebi_tile::{Isa, TILE};

use super::bits::matrix_store;
use super::values::{Page, Row, Tile};

/// Pages that a product asks the caches for while it computes. They are only hints.
#[derive(Clone, Copy)]
pub struct Ahead {
    /// Their addresses.
    pub pages: [usize; 3],
    /// The size of the largest.
    pub bytes: usize,
}

/// A `u32` is a mask of the bits that a page's floats keep, and a `bool` says whether DST has 32 bits.
/// An entry that returns a `bool` is a shortcut: false means that it did nothing.
#[expect(clippy::type_complexity, reason = "an alias would only move each signature")]
pub struct Kernels {
    pub isa: Isa,
    /// Unpacks the rows that a page has.
    pub unpack: fn(Page, u32, &mut Tile) -> bool,
    pub transpose: fn(&mut Tile),
    /// `dst += left x right` in fast mode, for as many rows as `left` has.
    pub product: fn(&[Row], &Tile, bool, Ahead, &mut Tile),
    /// The same, straight from the right page, while the page at an address is fetched.
    pub stream: fn(&[Row], Page, u32, bool, usize, &mut Tile) -> bool,
    /// The most rows of `left` for which `stream` is tried.
    pub max_stream_rows: usize,
    /// `product` for one row and all pages of a block, while the pages that follow each half of the
    /// block are fetched.
    pub one_row: fn(&Row, &[Page], u32, bool, [usize; 2], &mut [Tile]) -> bool,
}

pub const PORTABLE: Kernels = Kernels {
    isa: Isa::Portable,
    unpack: |_, _, _| false,
    transpose,
    product,
    stream: |_, _, _, _, _, _| false,
    max_stream_rows: 0,
    one_row: |_, _, _, _, _, _| false,
};

fn transpose(tile: &mut Tile) {
    for row in 0..TILE {
        for column in 0..row {
            tile.0.swap(row * TILE + column, column * TILE + row);
        }
    }
}

/// One chain of fused multiply-adds for each element.
fn product(left: &[Row], right: &Tile, fp32_registers: bool, _: Ahead, dst: &mut Tile) {
    for (left, dst) in left.iter().zip(dst.rows_mut()) {
        for (a, right) in left.iter().zip(right.rows()) {
            for (sum, b) in dst.iter_mut().zip(right) {
                *sum = a.mul_add(*b, *sum);
            }
        }
        dst.iter_mut().for_each(|sum| *sum = matrix_store(*sum, fp32_registers));
    }
}
