//! Half of the DST registers, which math and the packer have in turns.
//!
//! A release clears the registers. Here it only marks them so, and hands their memory to the next
//! core on this thread, in whose cache it still is. A register is zeroed when something reads it.
//!
//! Work on short tiles leaves all the rows below them alike, also through the vector unit. So a
//! register stores only as many rows as it needs, and the last of those stands for all the rest.

use std::{mem, ops::Range};

use komorebi_tile::TILE;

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
    /// A bit for each register that is known to hold floats, and for each with integers.
    pub floats: u32,
    pub integers: u32,
    /// A bit for each register whose values come from a tile that nothing had written.
    pub spoiled: u32,
    /// For each register, how many rows of its tile hold its values. With none it is all zeros.
    stored_rows: [u8; REGISTERS],
    tiles: Vec<Tile>,
}

/// A bit for each of `count` registers from `first`.
#[inline]
pub fn bits(first: u32, count: u32) -> u32 {
    ((1 << count) - 1) << first
}

impl Half {
    pub fn stored_rows(&self, register: u32) -> usize {
        self.stored_rows[register as usize].into()
    }

    /// Its tiles, in which at least the first `rows` rows of some registers hold their values. If
    /// they are `replaced`, the caller will fill just those rows, and the last stands for the rest.
    #[inline]
    pub fn tiles(
        &mut self,
        registers: Range<u32>,
        rows: usize,
        replaced: bool,
        unit: &mut Unit,
    ) -> &mut [Tile] {
        let registers = registers.start as usize..registers.end as usize;
        let are_ready = || self.stored_rows[registers.clone()].iter().all(|&it| rows <= it.into());
        if !replaced && registers.end <= self.tiles.len() && are_ready() {
            return &mut self.tiles;
        }
        if self.tiles.is_empty() {
            self.tiles = unit.spare_registers();
        }
        if self.tiles.len() < registers.end {
            self.tiles.resize(registers.end, Tile::ZERO);
        }
        for (tile, stored) in
            self.tiles[registers.clone()].iter_mut().zip(&mut self.stored_rows[registers])
        {
            match usize::from(*stored) {
                _ if replaced => {}
                0 => tile.0[..rows * TILE].fill(0.0),
                held if held < rows => {
                    let (all, _) = tile.0.as_chunks_mut::<TILE>();
                    let last = all[held - 1];
                    all[held..rows].fill(last);
                }
                _ => continue,
            }
            *stored = rows as u8;
        }
        &mut self.tiles
    }

    pub fn release(&mut self, time: u64, unit: &mut Unit) {
        unit.keep_registers(mem::replace(self, Self { released: time, ..Self::default() }).tiles);
    }
}
