//! The DST registers, and the clock and settings of compute's math processor.

use komorebi_faults::ComputeProcessor;
use komorebi_tile::TILE;

use super::{
    access::CallSite,
    contents::Contents,
    registers::{Half, REGISTERS, bits},
    setup::Setup,
    tile_walk::TileWalk,
};
use crate::math::{Generator, Mode, Tile, Unit};

/// Room for a tile in any format that a Tensix computes with.
pub type Scratch = [u8; 4 * TILE * TILE];

#[derive(Default)]
pub struct Compute {
    pub mode: Mode,
    pub math_clock: u64,
    /// The cycles of plain code that math's processor can run while the matrix unit is still busy.
    pub slack: u64,
    /// The cycles given to the matrix unit, the SFPU and the unpacker, until a recorder takes them.
    pub used: [u64; 3],
    pub halves: [Half; 2],
    /// The half that math works on. With full sync there is only one, which has all registers.
    pub half: usize,
    pub full_sync: bool,
    pub setup: Setup,
    /// Math is between an acquire and its commit.
    pub acquired: bool,
    /// A bit for each of math's registers that was last copied with its faces each transposed.
    pub transposed: u32,
    /// Where the last `cumsum_tile` or `ema_tile` ended.
    pub sums: [f32; TILE],
    /// The scalars that inits have left in the vector unit, as `komorebi/api/sfpu.h` numbers them.
    pub kept: [u32; 8],
    pub generator: Generator,
    /// While the packer has the vector unit: math's `half` and `acquired`.
    pub lent: Option<(usize, bool)>,
    /// The semaphores between unpack, math and pack.
    pub semaphores: [u8; 8],
    /// For the left and the right operands of `matmul_block`.
    pub walks: [TileWalk; 2],
    /// The processor whose `UNPACK`, `MATH` or `PACK` the kernel is in.
    pub alone: Option<ComputeProcessor>,
    pub contents: Contents,
    /// The tiles that sums of all elements have taken since the acquire, and the last such call if
    /// its scaler was 1 over the number of their elements.
    pub summed: (u32, Option<CallSite>),
}

impl Compute {
    /// Forgets everything, for another program that starts at `time`.
    pub fn restart(&mut self, time: u64) {
        *self = Self { math_clock: time, ..Self::default() };
    }

    /// Registers between an acquire and its release.
    pub fn capacity(&self) -> usize {
        REGISTERS >> u32::from(self.mode.fp32_registers) >> u32::from(!self.full_sync)
    }

    /// Math's processor gives the vector unit each instruction itself, and so cannot run ahead.
    pub fn vector_runs(&mut self, cycles: u64) {
        (self.math_clock, self.slack) = (self.math_clock + cycles, 0);
        self.used[1] += cycles;
    }

    pub fn next_half(&self, half: usize) -> usize {
        if self.full_sync { 0 } else { 1 - half }
    }

    /// Whether math has written a register since it was cleared.
    #[inline]
    pub fn is_written(&self, register: u32) -> bool {
        self.halves[self.half].written >> register & 1 != 0
    }

    /// Those of some of math's registers whose values come from an unwritten tile.
    #[inline]
    pub fn spoiled(&self, registers: u32) -> u32 {
        self.halves[self.half].spoiled & registers
    }

    /// Says what some of math's registers hold, after a [`write`](Self::write) has forgotten it.
    #[inline]
    pub fn describe(&mut self, registers: u32, floats: Option<bool>, spoiled: u32) {
        let half = &mut self.halves[self.half];
        half.floats |= if floats == Some(true) { registers } else { 0 };
        half.integers |= if floats == Some(false) { registers } else { 0 };
        half.spoiled |= spoiled;
    }

    /// How many rows the vector unit must work on to cover all that differ in a register.
    #[inline]
    pub fn distinct_rows(&self, register: u32) -> usize {
        self.halves[self.half].stored_rows(register).max(1)
    }

    /// Math's registers, of which the first `rows` rows of these are about to be read.
    #[inline]
    pub fn read(&mut self, first: u32, count: u32, rows: usize, unit: &mut Unit) -> &mut [Tile] {
        self.halves[self.half].tiles(first..first + count, rows, false, unit)
    }

    /// Math's registers, of which these are about to be written.
    #[inline]
    pub fn write(
        &mut self,
        first: u32,
        count: u32,
        change: Change,
        unit: &mut Unit,
    ) -> &mut [Tile] {
        let (half, chosen) = (&mut self.halves[self.half], bits(first, count));
        self.transposed &= !chosen;
        half.written |= chosen;
        (half.floats, half.integers) = (half.floats & !chosen, half.integers & !chosen);
        half.spoiled &= !chosen;
        let (rows, replaced) = match change {
            Change::Updates(rows) => (TILE.min(rows + 1), false),
            Change::Replaces(rows) => (rows, true),
        };
        half.tiles(first..first + count, rows, replaced, unit)
    }
}

/// What an operation does to a register.
#[derive(Clone, Copy)]
pub enum Change {
    /// It may use and change so many rows, and leaves the others as they are.
    Updates(usize),
    /// It writes so many rows, and the rest are to be like the last of them.
    Replaces(usize),
}

impl Change {
    pub const ANY: Self = Self::Updates(TILE);

    /// It overwrites so many rows, and leaves the others as they are.
    pub fn overwrites(rows: u32) -> Self {
        if rows as usize == TILE { Self::Replaces(TILE) } else { Self::Updates(rows as usize) }
    }
}
