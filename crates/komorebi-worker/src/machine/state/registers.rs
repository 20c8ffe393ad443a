//! Half of the DST registers, which math and the packer have in turns.
//!
//! A release clears the registers. Here it only marks them so, and hands their memory to the next
//! core on this thread, in whose cache it still is. A register is zeroed when something reads it.

use std::mem;

use crate::math::{Tile, Unit};

/// Registers of 16 bits; with 32 there are half as many.
pub const REGISTERS: usize = 16;

#[derive(Default)]
pub struct Half {
    /// When math handed it to the packer, if it has.
    pub committed: Option<u64>,
    /// When the packer last gave it back.
    pub released: u64,
    /// A bit for each register that may not be zero.
    pub written: u32,
    /// A bit for each register whose tile holds its values.
    held: u32,
    tiles: Vec<Tile>,
}

/// A bit for each of `count` registers from `first`.
#[inline]
pub fn bits(first: u32, count: u32) -> u32 {
    ((1 << count) - 1) << first
}

impl Half {
    /// Its tiles. Those with a bit in `read` hold their registers' values, and the caller will
    /// fill those with one in `replaced`.
    #[inline]
    pub fn tiles(&mut self, read: u32, replaced: u32, unit: &mut Unit) -> &mut [Tile] {
        let missing = (read | replaced) & !self.held;
        if missing != 0 {
            if self.tiles.is_empty() {
                self.tiles = unit.spare_registers();
            }
            let needed = missing.ilog2() as usize + 1;
            if self.tiles.len() < needed {
                self.tiles.resize(needed, Tile::ZERO);
            }
            for register in (0..needed).filter(|register| (missing & read) >> register & 1 != 0) {
                self.tiles[register].0.fill(0.0);
            }
            self.held |= missing;
        }
        &mut self.tiles
    }

    pub fn release(&mut self, time: u64, unit: &mut Unit) {
        unit.keep_registers(mem::replace(self, Self { released: time, ..Self::default() }).tiles);
    }
}
