//! What a thread needs for the operations: a table of kernels, and scratch memory.

use komorebi_tile::Isa;

use super::kernels::{Kernels, MAX_BLOCK_TILES, Sources};
use super::{Tile, isa};

const MAX_SPARE_REGISTERS: usize = 4;

/// The kernels and scratch memory that the operations use. A thread needs one.
///
/// The matrix unit's operations are for float formats. If both operands are integers they give
/// wrapping 32-bit results, which a card does for 8-bit operands only.
pub struct Unit {
    pub(super) kernels: Kernels,
    pub(super) sources: Box<Sources>,
    /// For each operand of a product, left ones first, the address of a page to fetch.
    pub(super) expected: [usize; MAX_BLOCK_TILES + 1],
    /// Memory for DST registers that no core is using, the most recently used last.
    spare: Vec<Vec<Tile>>,
}

impl Unit {
    /// A unit for the active instruction set.
    pub fn new() -> Self {
        Self::for_isa(Isa::active())
    }

    pub(super) fn for_isa(isa: Isa) -> Self {
        let sources = Sources { first: Tile::ZERO, second: [Tile::ZERO; MAX_BLOCK_TILES] };
        Self {
            kernels: isa::kernels(isa),
            sources: Box::new(sources),
            expected: [0; _],
            spare: Vec::new(),
        }
    }

    /// Any number of tiles, with any values.
    pub fn spare_registers(&mut self) -> Vec<Tile> {
        self.spare.pop().unwrap_or_default()
    }

    pub fn keep_registers(&mut self, tiles: Vec<Tile>) {
        if !tiles.is_empty() && self.spare.len() < MAX_SPARE_REGISTERS {
            self.spare.push(tiles);
        }
    }
}
