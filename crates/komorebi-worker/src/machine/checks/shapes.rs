//! The shapes of compute's operands must suit each other, and what its units were set up for.

use komorebi_faults::{BufferFault, ComputeFault, Verb};
use komorebi_tile::{FACE, Format, TILE};

use crate::{
    machine::{
        call::{Call, Step},
        state::{BankAddress, Operation, SOURCE_B},
    },
    math::{Broadcast, ReduceDim},
    protocol,
};

impl Call<'_, '_> {
    /// Buffer `cb` is operand `index` of an operation, and goes to source register `place`.
    #[inline(always)]
    pub(super) fn check_operand(
        &mut self,
        operation: Operation,
        index: usize,
        cb: u32,
        place: usize,
    ) -> Step {
        let protocol::Buffer { tile_rows: rows, format, unpack_to_registers, .. } =
            self.core.buffer(cb).spec;
        let setup = &self.core.compute.setup;
        let (face_rows, init_rows) = (setup.face_rows[place].into(), setup.init_rows[index].into());
        if unpack_to_registers && format == Format::F32 && !operation.is_copy() {
            self.report(ComputeFault::DirectOperand { cb })?;
        }
        // A row or a scalar is at the same place in any tile, and a scaler has its own set-up.
        let whole = index == 0
            || !operation.is_reduction()
                && matches!(operation.broadcast(), Broadcast::None | Broadcast::Column);
        if face_rows != 0 && face_rows != rows.min(FACE as u32) && whole {
            let source = if place == SOURCE_B { 'b' } else { 'a' };
            self.report(ComputeFault::WrongHeight { cb, rows, source, face_rows })?;
        }
        if init_rows != 0 && init_rows != rows {
            self.report(ComputeFault::InitOfOtherHeight { cb, rows, init_rows })?;
        }
        Ok(())
    }

    /// A matmul's step must be one that its init has prepared, and sums over 32 rows of the right.
    #[inline(always)]
    pub fn check_product(
        &mut self,
        (rows, columns): (u32, u32),
        transposes: bool,
        (cb, right_rows): (u32, u32),
    ) -> Step {
        let option = self.core.compute.setup.option;
        if self.core.compute.setup.operation != Operation::MATMUL {
            return Ok(());
        }
        if right_rows < TILE as u32 && option & 1 == 0 {
            self.report(ComputeFault::ShortRightOperand { cb, rows: right_rows })?;
        }
        if transposes && option & 1 == 0 {
            self.report(ComputeFault::InitWithoutTranspose)?;
        }
        if (rows > columns) != (option & 2 != 0) && rows * columns > 1 {
            self.report(ComputeFault::InitOfOtherBlock { rows, columns })?;
        }
        Ok(())
    }

    /// The second operand of an element-wise operation on `rows` rows is this tile of a buffer.
    #[inline]
    pub fn check_second_operand(&mut self, tile: u64, broadcast: Broadcast, rows: u32) -> Step {
        let (cb, own) = (tile as u32, self.core.buffer(tile as u32).spec.tile_rows);
        if own < rows && matches!(broadcast, Broadcast::None | Broadcast::Column) {
            self.report(ComputeFault::ShortSecondOperand { cb, rows: own, needed: rows })?;
        }
        let repeats_row = match broadcast {
            Broadcast::Row => true,
            Broadcast::Column if rows > 1 => false,
            _ => return Ok(()),
        };
        let address = self.front_address(tile);
        let (has_row, has_column) = match self.core.compute.contents.edge_at(address) {
            Some(dim) => (dim == ReduceDim::Column, dim == ReduceDim::Row),
            None => return Ok(()),
        };
        if if repeats_row { has_row } else { has_column } {
            return Ok(());
        }
        self.report(ComputeFault::BroadcastOffEdge { cb, repeats_row, has_row, has_column })
    }

    /// Compute packs to a buffer. If it `is_plain`, the register has as many rows as the last operand.
    #[inline]
    pub fn note_packed_rows(&mut self, cb: u32, is_plain: bool) {
        let rows = u32::from(self.core.compute.setup.init_rows[0]);
        let buffer = self.core.buffer(cb);
        let is_stretched = is_plain && (1..buffer.spec.tile_rows.min(FACE as u32)).contains(&rows);
        if is_stretched {
            buffer.usage.packed_rows = rows;
        }
        let stretched = &mut self.core.compute.contents.stretched;
        *stretched = *stretched & !(1 << cb) | u64::from(is_stretched) << cb;
    }

    /// Bytes of L1 are written to DRAM. A short tile that was packed as a taller one cannot be cut
    /// from that one's start. It is a warning, since a mover may have rearranged the page, or only its
    /// first 16 columns may matter.
    #[inline(always)]
    pub fn check_written_rows(&mut self, from: u32, bytes: u32, to: BankAddress) {
        let core = &*self.core;
        let stretched = core.compute.contents.stretched;
        let Some(buffer) = (stretched != 0).then(|| core.buffer_at(from)).flatten() else {
            return;
        };
        let (spec, rows) = (&buffer.spec, buffer.usage.packed_rows);
        let is_page = |tensor: protocol::Tensor| tensor.stride == bytes.next_multiple_of(64).into();
        if stretched >> spec.index & 1 != 0
            && (from - spec.address).is_multiple_of(spec.page_bytes)
            && bytes == spec.format.short_tile_bytes(rows)
            && self.world.dram.tensor(to.address).is_some_and(is_page)
        {
            self.warn(BufferFault::TallerTiles { cb: spec.index, own: spec.tile_rows, rows });
        }
    }

    /// A buffer holds rows that are `width` tiles wide. Its pages must be those rows, or tiles.
    #[inline]
    pub fn check_row_width(&mut self, verb: Verb, cb: u32, width: u32) -> Step {
        let protocol::Buffer { format, tile_rows, page_bytes, .. } = self.core.buffer(cb).spec;
        let narrowest = format.short_tile_bytes(1);
        let row_bytes = narrowest.saturating_mul(width);
        let is_rows =
            page_bytes < format.short_tile_bytes(tile_rows) && page_bytes % narrowest == 0;
        if !is_rows || page_bytes == row_bytes {
            return Ok(());
        }
        let fitting = page_bytes / narrowest;
        let fault = ComputeFault::WrongRowWidth { verb, cb, width, row_bytes, page_bytes, fitting };
        match verb {
            Verb::Unpacks => self.report_at(self.core.compute.setup.tilize_init, fault),
            _ => self.report(fault),
        }
    }
}
