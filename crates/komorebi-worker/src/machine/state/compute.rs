//! The DST registers, and the clock and settings of compute's math processor.

use komorebi_tile::TILE;

use super::setup::Setup;
use crate::math::{Mode, Tile};

/// Registers of 16 bits; with 32 there are half as many.
pub const REGISTERS: usize = 16;

/// Room for a tile in any format that a Tensix computes with.
pub type Scratch = [u8; 4 * TILE * TILE];

#[derive(Clone, Copy, Debug, Default)]
pub struct Half {
    /// When math handed it to the packer, if it has.
    pub committed: Option<u64>,
    /// When the packer last gave it back.
    pub released: u64,
    /// A bit for each register that may not be zero.
    pub written: u32,
}

#[derive(Default)]
pub struct Compute {
    pub mode: Mode,
    pub math_clock: u64,
    /// The cycles of plain code that math's processor can run while the matrix unit is still busy.
    pub slack: u64,
    pub halves: [Half; 2],
    /// The half that math works on. With full sync there is only one, which has all registers.
    pub half: usize,
    pub full_sync: bool,
    /// Made on first use.
    tiles: Vec<Tile>,
    pub setup: Setup,
    /// Math is between an acquire and its commit.
    pub acquired: bool,
    /// A bit for each of math's registers that was last copied with its faces each transposed.
    pub transposed: u32,
    /// Where the last `cumsum_tile` ended.
    pub sums: [f32; TILE],
    /// The first left and right tile of the last `matmul_block`.
    pub last_tiles: [u32; 2],
}

impl Compute {
    /// Forgets everything, for another program that starts at `time`.
    pub fn restart(&mut self, time: u64) {
        // Registers that are all zero need not be made again.
        let clean = self.halves.iter().all(|half| half.written == 0);
        let tiles = if clean { std::mem::take(&mut self.tiles) } else { Vec::new() };
        *self = Self { tiles, math_clock: time, ..Self::default() };
    }

    /// Registers between an acquire and its release.
    pub fn capacity(&self) -> usize {
        REGISTERS >> u32::from(self.mode.fp32_registers) >> u32::from(!self.full_sync)
    }

    /// Math's processor gives the vector unit each instruction itself, and so cannot run ahead.
    pub fn vector_runs(&mut self, cycles: u64) {
        (self.math_clock, self.slack) = (self.math_clock + cycles, 0);
    }

    pub fn next_half(&self, half: usize) -> usize {
        if self.full_sync { 0 } else { 1 - half }
    }

    pub fn registers(&mut self, half: usize) -> &mut [Tile] {
        let capacity = self.capacity();
        if self.tiles.len() < (half + 1) * capacity {
            self.tiles.resize((half + 1) * capacity, Tile::ZERO);
        }
        &mut self.tiles[half * capacity..][..capacity]
    }

    /// Math's registers, of which these are about to be written.
    pub fn write(&mut self, first: u32, count: u32) -> &mut [Tile] {
        self.transposed &= !(((1 << count) - 1) << first);
        self.halves[self.half].written |= ((1 << count) - 1) << first;
        self.registers(self.half)
    }
}
