//! Registers, pages and settings: what the operations take and give.

use komorebi_tile::{FACE, Fidelity, Format, TILE};

/// One row of a [`Tile`].
pub type Row = [f32; TILE];
/// A quarter of a tile: 16 x 16 elements.
pub type Face = [[f32; FACE]; FACE];

/// A DST register: 32 x 32, row-major.
///
/// Integer formats are held as bit patterns, zero-extended. A 16-bit register holds bf16 values.
#[repr(C, align(64))]
#[derive(Clone)]
pub struct Tile(pub [f32; TILE * TILE]);

impl Tile {
    /// A cleared register.
    pub const ZERO: Self = Self([0.0; TILE * TILE]);

    #[inline(always)]
    pub(super) fn rows(&self) -> &[Row] {
        self.0.as_chunks().0
    }

    #[inline(always)]
    pub(super) fn rows_mut(&mut self) -> &mut [Row] {
        self.0.as_chunks_mut().0
    }
}

/// The settings of a compute kernel that change its results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode {
    /// How many passes a product gets.
    pub fidelity: Fidelity,
    /// Whether DST holds singles (`fp32_dest_acc_en`) or bf16.
    pub fp32_registers: bool,
    /// Whether the packer skips its first rounding of block float (`bfp8_pack_precise`).
    pub precise_bfp8: bool,
    /// Whether the matrix unit is followed bit for bit.
    pub exact: bool,
}

/// A tile in L1.
#[derive(Clone, Copy)]
pub struct Page<'a> {
    /// At least `format.short_tile_bytes(rows)` bytes, with any alignment.
    pub bytes: &'a [u8],
    /// Any format but `F64`.
    pub format: Format,
    /// 32, or a short tile's height. As a second operand, the missing rows read as zero.
    pub rows: u32,
}

/// How elements are combined, as tt-metal's `PoolType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pool {
    /// The sum of elements times their scalers. An average is this with a scaler of 1 / n.
    Sum,
    /// The largest element, in the order of the bit patterns, so that a positive NaN wins. Only
    /// the exponent of a scaler counts, and a scaler of zero leaves its element out.
    Max,
}

/// An elementwise operation on two tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    /// a + b.
    Add,
    /// a - b.
    Sub,
    /// a x b.
    Mul,
}

/// Which part of the second operand is repeated over the tile, as tt-metal's `BroadcastType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Broadcast {
    /// Nothing is repeated.
    None,
    /// Its first row stands for every row.
    Row,
    /// Its first column stands for every column.
    Column,
    /// Its first element stands for all.
    Scalar,
}
