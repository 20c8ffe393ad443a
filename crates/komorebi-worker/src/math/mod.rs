//! The arithmetic of one Tensix: unpacker, matrix unit (FPU), vector unit (SFPU) and packer.
//!
//! Nothing here knows of time or buffers. Unpacking, packing and the vector unit are the same in
//! both modes, but for malformed block float. The modes differ in the matrix unit, which a copy
//! into a 32-bit register also passes through:
//!
//! | | exact | fast |
//! |---|---|---|
//! | Operand bits that a fidelity uses | the card's | the card's |
//! | Sums | aligned to 11 bits in groups of 8 | fused multiply-adds in the order of k |
//! | A 16-bit register rounds | after each phase and 16 products | once a tile (a face in reductions), ties away |
//! | Denormal operands | count as zero | count as zero |
//! | Results that underflow | become zero | stay denormal in the register |
//! | Infinity and NaN | are large numbers: 0 x NaN = 0 | follow IEEE: 0 x NaN = NaN |
//!
//! So fast mode shows a NaN that a card would hide. Every instruction set gives the same bits, but
//! for a NaN's sign and payload. The floating-point environment is left at its default.

mod arrange;
#[cfg(target_arch = "x86_64")]
mod avx2;
mod bits;
mod elementwise;
mod exact;
mod functions;
mod isa;
mod lanes;
mod matmul;
mod pack;
mod reduce;
#[cfg(test)]
mod tests;
mod unpack;
mod vector;

use komorebi_tile::{Fidelity, Format, TILE};

pub use arrange::face_rows;
use isa::Isa;
pub use reduce::{Pool, ReduceDim, Reduction};
pub use vector::{FUNCTIONS, Fold, Function, Input};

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
    fn rows(&self) -> &[[f32; TILE]] {
        self.0.as_chunks().0
    }

    #[inline(always)]
    fn rows_mut(&mut self) -> &mut [[f32; TILE]] {
        self.0.as_chunks_mut().0
    }
}

/// The settings of a compute kernel that change its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// The most registers that one [`Unit::matmul`] can write.
pub const MAX_BLOCK_TILES: usize = 16;

/// Whether the packer can add to a page of this format.
pub fn packer_accumulates(format: Format) -> bool {
    matches!(format, Format::F32 | Format::Bf16)
}

/// Unpacked operands. Nothing in them outlives a call.
struct Sources {
    first: Tile,
    second: [Tile; MAX_BLOCK_TILES],
}

/// The scratch memory and instruction set that the operations use. A thread needs one.
///
/// The matrix unit's operations are for float formats. If both operands are integers they give
/// wrapping 32-bit results, which a card does for 8-bit operands only.
pub struct Unit {
    isa: Isa,
    sources: Box<Sources>,
    /// For each operand of a product, left ones first, the address of a page to fetch, or 0.
    expected: [usize; MAX_BLOCK_TILES + 1],
}

impl Default for Unit {
    fn default() -> Self {
        Self::new()
    }
}

impl Unit {
    /// A unit that uses AVX2 and FMA if the host has them.
    pub fn new() -> Self {
        Self { isa: Isa::detect(), ..Self::scalar() }
    }

    /// A unit that runs the plain reference loops.
    pub fn scalar() -> Self {
        let sources = Sources { first: Tile::ZERO, second: [Tile::ZERO; MAX_BLOCK_TILES] };
        Self { isa: Isa::PLAIN, sources: Box::new(sources), expected: [0; _] }
    }

    /// `copy_tile`: overwrites as many rows of `dst` as the page has.
    ///
    /// Singles are cut to tf32, or to bf16 for a 16-bit register, unless `direct`
    /// (`UnpackToDestFp32`) takes them whole into a 32-bit one.
    pub fn copy(&mut self, mode: Mode, page: Page, direct: bool, dst: &mut Tile) {
        unpack::copy(self.isa, mode, page, direct, dst);
    }

    /// `transpose_tile`: as [`copy`](Self::copy), with rows and columns exchanged. It overwrites
    /// all of `dst`; a short page leaves zeros on the right.
    pub fn transpose(&mut self, mode: Mode, page: Page, direct: bool, dst: &mut Tile) {
        unpack::copy(self.isa, mode, page, direct, dst);
        dst.0[page.rows as usize * TILE..].fill(0.0);
        unpack::transpose(self.isa, dst);
    }

    /// `reduce_tile`: pools `page` into the first column, row or element of `dst`, and leaves the
    /// rest of `dst` alone. Both pages must be of float formats.
    ///
    /// The first row of each face of `scaler` weighs the 16 elements that the same face of `page`
    /// gives to a result. [`ReduceDim::Scalar`] pools twice, so it applies the scaler twice.
    pub fn reduce(
        &mut self,
        mode: Mode,
        reduction: Reduction,
        page: Page,
        scaler: Page,
        dst: &mut Tile,
    ) {
        reduce::reduce(self, mode, reduction, page, scaler, dst);
    }

    /// A hint for [`matmul`](Self::matmul): the page that will take the place of one of its operands
    /// in the call after. Left operands count first.
    #[inline]
    pub fn expect(&mut self, operand: usize, page: Option<&[u8]>) {
        self.expected[operand] = page.map_or(0, |page| page.as_ptr().addr());
    }

    /// One k step of `matmul_block`: `dst[r * right.len() + c] += left[r] x right[c]`.
    ///
    /// `transpose_right` transposes each right tile. A short left tile changes only its rows.
    ///
    /// # Panics
    /// If the block has more tiles than `dst` or than [`MAX_BLOCK_TILES`].
    pub fn matmul(
        &mut self,
        mode: Mode,
        left: &[Page],
        right: &[Page],
        transpose_right: bool,
        dst: &mut [Tile],
    ) {
        matmul::block(self, mode, left, right, transpose_right, dst);
    }

    /// `add_tiles`, `sub_tiles`, `mul_tiles` and their broadcasts, over as many rows as `a` has.
    ///
    /// The result is added to `dst` if `accumulate`, which a card's `mul_tiles` always does.
    #[expect(clippy::too_many_arguments, reason = "they are the instruction's own fields")]
    pub fn binary(
        &mut self,
        mode: Mode,
        op: Binary,
        a: Page,
        b: Page,
        broadcast: Broadcast,
        accumulate: bool,
        dst: &mut Tile,
    ) {
        if !accumulate {
            dst.0[..a.rows as usize * TILE].fill(0.0);
        }
        elementwise::accumulate(self, mode, op, a, b, broadcast, dst);
    }

    /// `add_binary_tile`, `sub_binary_tile` and `mul_binary_tile`: `dst[out] = dst[a] op dst[b]`.
    ///
    /// The indices may coincide. In a 16-bit register sums are truncated, products round to
    /// nearest even, and a product with zero is zero.
    pub fn vector_binary(
        &mut self,
        mode: Mode,
        op: Binary,
        a: usize,
        b: usize,
        out: usize,
        dst: &mut [Tile],
    ) {
        elementwise::vector(self.isa, mode, op, [a, b, out], dst);
    }

    /// `fill_tile`. A 16-bit register truncates the value.
    pub fn fill(&mut self, mode: Mode, value: f32, dst: &mut Tile) {
        dst.0.fill(bits::vector_store(value, mode.fp32_registers));
    }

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
        pack::pack(self.isa, mode, tile, format, rows as usize, accumulate, out);
    }
}
