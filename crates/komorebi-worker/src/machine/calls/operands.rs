//! Finding the tiles that compute unpacks.

use komorebi_faults::Verb;
use komorebi_tile::Format;

use crate::machine::{
    call::{Call, Step},
    state::Source,
};

/// A tile in a buffer, found but not yet borrowed.
#[derive(Clone, Copy)]
pub struct Operand {
    pub source: Source,
    pub format: Format,
    pub rows: u32,
    pub bytes: u32,
}

impl Operand {
    pub const NONE: Self = Self { source: Source::Own(0), format: Format::Bf16, rows: 0, bytes: 0 };
}

impl Call<'_, '_> {
    /// `tile` is a buffer's index, and in the high half a tile counted from its front.
    pub(super) fn operand(&mut self, tile: u64) -> Step<Operand> {
        let (cb, tile) = (tile as u32, (tile >> 32) as u32);
        let buffer = self.buffer(cb)?;
        let (front, format, rows) = (buffer.front, buffer.spec.format, buffer.spec.tile_rows);
        let address = self.tile_address(Verb::Unpacks, cb, front, tile)?;
        self.check_unpack(cb, tile)?;
        let bytes = format.short_tile_bytes(rows);
        let source = self.core.l1.locate(address, bytes, &self.world.dram);
        Ok(Operand { source, format, rows, bytes })
    }

    /// Finds the operands of a `matmul_block`: `rows` left tiles that are `pitch` apart, and then
    /// right tiles that follow each other.
    ///
    /// It also tells the unit where those of the next call should be, if the kernel keeps its stride.
    pub(super) fn block_operands(
        &mut self,
        firsts: [u64; 2],
        rows: usize,
        pitch: u32,
        found: &mut [Operand],
    ) -> Step {
        let tiles = firsts.map(|first| (first >> 32) as u32);
        let before = std::mem::replace(&mut self.core.compute.last_tiles, tiles);
        for (side, places, pitch) in [(0, 0..rows, pitch), (1, rows..found.len(), 1)] {
            let (first, stride) = (firsts[side], tiles[side].wrapping_sub(before[side]));
            if self.whole_pages(first, [pitch, stride], places.start, &mut found[places.clone()]) {
                continue;
            }
            for (step, place) in (0..).zip(places) {
                found[place] = self.operand(first.wrapping_add((step * u64::from(pitch)) << 32))?;
                self.unit.expect(place, None);
            }
        }
        Ok(())
    }

    /// The quick way for tiles that are whole pages, and about which no check has anything to say.
    #[inline]
    fn whole_pages(
        &mut self,
        first: u64,
        [pitch, stride]: [u32; 2],
        place: usize,
        found: &mut [Operand],
    ) -> bool {
        let (cb, tile) = (first as u32, first >> 32);
        let last = tile + u64::from(pitch) * (found.len() as u64 - 1);
        let Some(buffer) = self.core.buffer_needing_no_check(cb, last) else { return false };
        let (spec, front) = (&buffer.spec, u64::from(buffer.front));
        let (format, rows, bytes) = (spec.format, spec.tile_rows, spec.page_bytes);
        let (l1, dram) = (&self.core.l1, &self.world.dram);
        let Some(page) = l1.pages(spec.address, bytes) else { return false };
        let pages = u64::from(spec.pages);
        if front + last >= pages || format == Format::F64 || format.short_tile_bytes(rows) != bytes
        {
            return false;
        }
        for (step, found) in found.iter_mut().enumerate() {
            let index = front + tile + step as u64 * u64::from(pitch);
            *found = Operand { source: page(index as u32), format, rows, bytes };
            let next = Some(index + u64::from(stride)).filter(|&next| next < pages);
            self.unit
                .expect(place + step, next.map(|next| l1.view(page(next as u32), bytes, dram)));
        }
        true
    }
}
