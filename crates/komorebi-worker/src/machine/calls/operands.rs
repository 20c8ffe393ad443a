//! Finding the tiles that compute unpacks.

use komorebi_faults::Verb;
use komorebi_tile::Format;

use crate::{
    machine::{
        call::{Call, Step},
        state::{Buffer, Source},
    },
    math::{Page, Tile},
    native::arch,
    protocol,
};

/// A tile of f32.
pub(super) const MAX_PREFETCH: u32 = 4096;

/// A tile in a buffer, found but not yet borrowed.
#[derive(Clone, Copy)]
pub struct Operand {
    pub source: Source,
    pub format: Format,
    pub rows: u32,
    pub bytes: u32,
}

/// The tiles on one side of a `matmul_block`: `count` of them from `first`, `pitch` apart.
#[derive(Clone, Copy)]
pub struct Side {
    pub cb: u32,
    pub first: u32,
    pub count: u32,
    pub pitch: u32,
}

impl Side {
    /// One of its tiles, in the form that [`Call::operand`] takes.
    pub fn tile(self, step: u32) -> u64 {
        u64::from(self.first + step * self.pitch) << 32 | u64::from(self.cb)
    }
}

impl Call<'_, '_> {
    /// `tile` is a buffer's index, and in the high half a tile counted from its front.
    #[inline(always)]
    pub(super) fn operand(&mut self, tile: u64) -> Step<Operand> {
        let (cb, tile) = (tile as u32, (tile >> 32) as u32);
        let Some(Buffer { spec, front, .. }) = self.core.buffer_needing_no_check(cb, tile.into())
        else {
            return self.checked_operand(cb, tile);
        };
        let source = self.core.l1.locate_page(spec, front + tile);
        let protocol::Buffer { format, tile_rows: rows, page_bytes: bytes, .. } = *spec;
        self.check_shared_tiles(cb, tile..tile + 1)?;
        Ok(Operand { source, format, rows, bytes })
    }

    #[inline(never)]
    fn checked_operand(&mut self, cb: u32, tile: u32) -> Step<Operand> {
        let buffer = self.buffer(cb)?;
        let (front, format, rows) = (buffer.front, buffer.spec.format, buffer.spec.tile_rows);
        let address = self.tile_address(Verb::Unpacks, cb, front, tile)?;
        self.check_unpack(cb, tile)?;
        let bytes = format.short_tile_bytes(rows);
        let source = self.core.l1.locate(address, bytes, &self.world.dram);
        Ok(Operand { source, format, rows, bytes })
    }

    /// The address of a tile that [`operand`](Self::operand) has found.
    pub fn front_address(&mut self, tile: u64) -> u32 {
        let buffer = self.core.buffer(tile as u32);
        buffer.address(buffer.front + (tile >> 32) as u32)
    }

    /// For a check: the values of such a tile.
    #[inline(never)]
    pub fn tile_values(&mut self, tile: u64) -> Box<Tile> {
        let protocol::Buffer { format, tile_rows: rows, .. } = self.core.buffer(tile as u32).spec;
        let (address, length) = (self.front_address(tile), format.short_tile_bytes(rows));
        let (core, dram) = (&mut *self.core, &self.world.dram);
        let source = core.l1.locate(address, length, dram);
        let (page, mut values) = (
            Page { bytes: core.l1.view(source, length, dram), format, rows },
            Box::new(Tile::ZERO),
        );
        self.unit.copy(core.compute.mode, page, false, &mut values);
        values
    }

    /// Checks the tiles of a side, and makes sure that `L1::tiles` finds them. Gives their format,
    /// rows and bytes.
    #[inline(always)]
    pub(super) fn check_side(&mut self, side: Side) -> Step<(Format, u32, u32)> {
        let Side { cb, first, count, pitch } = side;
        let last = u64::from(first) + u64::from(pitch) * u64::from(count - 1);
        let Some(Buffer { spec, .. }) = self.core.buffer_needing_no_check(cb, last) else {
            return self.check_each_tile(side);
        };
        let shape = (spec.format, spec.tile_rows, spec.page_bytes);
        self.check_shared_tiles(cb, first..last as u32 + 1).map(|()| shape)
    }

    #[inline(never)]
    fn check_each_tile(
        &mut self,
        Side { cb, first, count, pitch }: Side,
    ) -> Step<(Format, u32, u32)> {
        for step in 0..count {
            self.checked_operand(cb, first.wrapping_add(step.wrapping_mul(pitch)))?;
        }
        let protocol::Buffer { format, tile_rows, .. } = self.core.buffer(cb).spec;
        Ok((format, tile_rows, format.short_tile_bytes(tile_rows)))
    }

    /// Asks the host's caches for the page after a tile, which a kernel is likely to take next, if
    /// that is still in DRAM.
    #[inline]
    pub(super) fn prefetch_after(&self, tile: u64) {
        let Some(buffer) = self.core.find_buffer(tile as u32) else { return };
        let (next, spec) = ((tile >> 32) as u32 + 1, &buffer.spec);
        if next < buffer.filled.min(spec.pages - buffer.front)
            && spec.page_bytes <= MAX_PREFETCH
            && let source @ Source::Dram(_) = self.core.l1.locate_page(spec, buffer.front + next)
        {
            arch::prefetch(self.core.l1.view(source, spec.page_bytes, &self.world.dram));
        }
    }
}
