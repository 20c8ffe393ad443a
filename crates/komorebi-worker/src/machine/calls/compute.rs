//! The unpack and math processors: operations from circular buffers into the registers.
//!
//! The arithmetic itself is in [`crate::math`]. The unpacker runs on the compute kernel's own clock,
//! and at most one operation ahead of the math processor's.

use std::ops::Range;

use komorebi_faults::{BufferFault, ComputeFault, Verb};
use komorebi_tile::{FACE, Format, TILE};

use super::operands::{Operand, Side};
use crate::{
    machine::{
        call::{Call, Step},
        state::{
            Buffer, COMPUTE, Change, Core, Operation, REGISTERS, SOURCE_A, SOURCE_B, Scratch, bits,
        },
        timing,
    },
    math::{Binary, Broadcast, Mode, Page, Pool, ReduceDim, Reduction, Tile, Unit, face_rows},
};

impl Call<'_, '_> {
    /// The address of a tile, counted from page `from` of a buffer. Tiles never wrap.
    pub(super) fn tile_address(&mut self, verb: Verb, cb: u32, from: u32, tile: u32) -> Step<u32> {
        let spec = &self.buffer(cb)?.spec;
        let offset = u64::from(tile) * u64::from(spec.page_bytes);
        let bytes = spec.format.short_tile_bytes(spec.tile_rows);
        self.span_address(verb, cb, from, tile, offset..offset + u64::from(bytes))
    }

    /// The address of the bytes that hold a tile, counted from page `from` of a buffer.
    #[inline]
    pub(super) fn span_address(
        &mut self,
        verb: Verb,
        cb: u32,
        from: u32,
        tile: u32,
        bytes: Range<u64>,
    ) -> Step<u32> {
        let spec = &self.core.buffer(cb).spec;
        let (format, pages) = (spec.format, spec.pages);
        let base = u64::from(from) * u64::from(spec.page_bytes);
        if format == Format::F64 {
            return Err(self.fail(ComputeFault::TileOfF64 { verb, cb }));
        }
        if base + bytes.end <= u64::from(pages) * u64::from(spec.page_bytes) {
            return Ok(spec.address + (base + bytes.start) as u32);
        }
        Err(self.fail(BufferFault::TileWraps { verb, cb, from, tile, capacity: pages }))
    }

    /// Finds tile `tile` of a row-major matrix that is `width` tiles wide and starts at page `from`.
    /// Gives its address, and the bytes from one of its rows to the next.
    pub(super) fn rows_address(
        &mut self,
        verb: Verb,
        cb: u32,
        from: u32,
        (tile, width): (u32, u32),
    ) -> Step<(u32, u32)> {
        let spec = &self.buffer(cb)?.spec;
        let (format, rows) = (spec.format, u64::from(spec.tile_rows));
        let Some(element) = format.element_bytes() else {
            return Err(self.fail(ComputeFault::RowsOfBlockFloat { verb, cb, format }));
        };
        let (across, width) = (TILE as u64 * u64::from(element), width.max(1));
        let stride = across * u64::from(width);
        let start = u64::from(tile / width) * rows * stride + u64::from(tile % width) * across;
        let bytes = start..start + (rows - 1) * stride + across;
        Ok((self.span_address(verb, cb, from, tile, bytes)?, stride as u32))
    }

    #[inline]
    fn time_operation(&mut self, unpack: u64, math: u64) {
        let core = &mut *self.core;
        let unpacker = &mut core.processors[self.kernel].clock;
        let start = core.compute.math_clock.max(*unpacker + unpack.min(timing::UNPACK_TILE));
        *unpacker = start.max(*unpacker + unpack);
        core.compute.math_clock = (start + math).max(*unpacker);
        (core.compute.slack, core.compute.setup.drained) = (math, false);
        core.compute.used[0] += math;
        core.compute.used[2] += unpack;
    }

    /// Times an operation, and runs it on its operands' pages and on math's registers, of which it
    /// writes `written` from `first`. They are `spoiled` if an operand was never written.
    #[inline(always)]
    fn operate<const N: usize>(
        &mut self,
        operands: &[Operand; N],
        (first, written, change): (u32, u32, Change),
        spoiled: bool,
        (unpack, math): (u64, u64),
        operation: impl FnOnce(&mut Unit, Mode, &[Page<'_>], &mut [Tile]),
    ) -> Step {
        self.check_registers(first, written.into())?;
        self.time_operation(unpack, math);
        let core = &mut *self.core;
        let pages = operands.each_ref().map(|&Operand { source, format, rows, bytes }| Page {
            bytes: core.l1.view(source, bytes, &self.world.dram),
            format,
            rows,
        });
        let mode = core.compute.mode;
        let registers = &mut core.compute.write(first, written, change, self.unit)
            [first as usize..][..written as usize];
        operation(self.unit, mode, &pages, registers);
        let (chosen, floats) =
            (bits(first, written), operands.first().map(|it| it.format.is_float()));
        core.compute.describe(chosen, floats, if spoiled { chosen } else { 0 });
        Ok(())
    }

    /// Whether a register, which need not exist, comes from a tile that nothing had written.
    #[inline]
    pub(super) fn is_spoiled(&self, register: u32) -> bool {
        self.core.compute.spoiled(1 << (register % 32)) != 0
    }

    /// `copy_tile`, `transpose_tile` and `unary_bcast`.
    pub fn copy_tile(&mut self, operation: u32, tile: u64, register: u32) -> Step {
        let (operation, cb) = (Operation(operation), tile as u32);
        let operand = self.operand(tile)?;
        self.prefetch_after(tile);
        let broadcast = operation.broadcast();
        let place =
            if broadcast == Broadcast::None { SOURCE_A } else { self.either_source(cb, SOURCE_B) };
        self.expect(operation, &[(cb, place)])?;
        if broadcast != Broadcast::None {
            self.check_second_operand(tile, broadcast, operand.rows)?;
        }
        let spoiled = self.is_blank(tile, None);
        let direct = self.core.buffer(cb).spec.unpack_to_registers;
        let unpack = if direct { timing::UNPACK_DIRECT } else { timing::UNPACK_TILE };
        if direct {
            // The unpacker writes to math's own registers, so it cannot run ahead.
            self.me().clock = self.clock().max(self.core.compute.math_clock);
        }
        let turn = if operation == Operation::COPY { self.core.compute.setup.option } else { 0 };
        let cycles = (unpack, timing::ELEMENTWISE);
        let in_place = operation == Operation::COPY && turn == 0;
        let change = if in_place || operand.rows == TILE as u32 {
            Change::overwrites(operand.rows)
        } else {
            Change::ANY
        };
        let written = (register, 1, change);
        self.operate::<1>(&[operand], written, spoiled, cycles, |unit, mode, pages, out| {
            if operation == Operation::TRANSPOSE {
                return unit.transpose(mode, pages[0], direct, &mut out[0]);
            }
            unit.copy(mode, pages[0], direct, &mut out[0]);
            out[0].repeat(broadcast);
            if turn != 0 {
                out[0].turn(turn & 1 != 0, turn & 2 != 0);
            }
        })?;
        self.core.compute.transposed |= u32::from(turn == 2) << register;
        Ok(())
    }

    /// Transposes each face of a register, and with `whole` the register itself.
    pub fn transpose_register(&mut self, register: u32, whole: bool) -> Step {
        self.expect(Operation::TRANSPOSE_REGISTER, &[])?;
        let cycles = (0, 2 * timing::ELEMENTWISE);
        self.operate::<0>(
            &[],
            (register, 1, Change::ANY),
            self.is_spoiled(register),
            cycles,
            |_, _, _, out| {
                out[0].turn(whole, true);
            },
        )
    }

    /// Takes a tile of the row-major block at a buffer's front to register 0.
    pub fn tilize_tile(&mut self, cb: u32, tile: u32) -> Step {
        let buffer = self.buffer(cb)?;
        let (front, direct) = (buffer.front, buffer.spec.unpack_to_registers);
        let (format, rows) = (buffer.spec.format, buffer.spec.tile_rows);
        self.expect(Operation::TILIZE, &[(cb, SOURCE_A)])?;
        let width = self.core.compute.setup.option;
        self.check_row_width(Verb::Unpacks, cb, width)?;
        let (address, stride) = self.rows_address(Verb::Unpacks, cb, front, (tile, width))?;
        // Shipped kernels tilize a last block of which only the first rows have come.
        if self.core.buffer(cb).spec.page_bytes == format.short_tile_bytes(rows) {
            self.check_unpack(cb, tile - tile % width.max(1))?;
        }
        let element = format.short_tile_bytes(1) / TILE as u32;
        let mut page: Scratch = [0; _];
        for (to, from) in face_rows(rows, element, stride) {
            let bytes = FACE as u32 * element;
            let row = self.core.l1.read(address + from as u32, bytes, &self.world.dram);
            page[to..][..row.len()].copy_from_slice(row);
        }
        let cycles = (timing::UNPACK_TILE, timing::ELEMENTWISE);
        self.operate::<0>(&[], (0, 1, Change::ANY), false, cycles, |unit, mode, _, out| {
            unit.copy(mode, Page { bytes: &page, format, rows }, direct, &mut out[0]);
        })
    }

    fn binary_cycles(&self, binary: Binary) -> (u64, u64) {
        let fidelity = self.core.compute.mode.fidelity;
        let phases = if binary == Binary::Mul { fidelity.phases() } else { 1 };
        (timing::UNPACK_TILE, timing::ELEMENTWISE * u64::from(phases))
    }

    /// A broadcast of rows repeats `row` of the second tile.
    pub fn binary_tiles(
        &mut self,
        operation: u32,
        a: u64,
        b: u64,
        register: u32,
        row: u32,
    ) -> Step {
        let (operation, operands) = (Operation(operation), [self.operand(a)?, self.operand(b)?]);
        if operands[0].format.is_float() != operands[1].format.is_float() {
            let formats = operands.map(|operand| operand.format);
            return Err(self.fail(ComputeFault::IntegerOperands { formats }));
        }
        self.expect(operation, &[(a as u32, SOURCE_A), (b as u32, SOURCE_B)])?;
        self.prefetch_after(a);
        let (binary, broadcast) = (operation.binary(), operation.broadcast());
        // A Blackhole's products always add to their register.
        let adds = self.core.compute.setup.option != 0 || binary == Binary::Mul;
        self.check_registers(register, 1)?;
        let accumulate = adds && self.core.compute.is_written(register);
        let rows = operands[0].rows;
        self.check_second_operand(b, broadcast, rows)?;
        let factor = |tile| (binary == Binary::Mul).then_some(tile);
        let spoiled = self.is_blank(a, factor(b))
            || self.is_blank(b, factor(a))
            || accumulate && self.is_spoiled(register);
        let written = (
            register,
            1,
            if accumulate { Change::Updates(rows as usize) } else { Change::overwrites(rows) },
        );
        let cycles = self.binary_cycles(binary);
        self.operate::<2>(&operands, written, spoiled, cycles, |unit, mode, pages, out| {
            let mut apply = |unit: &mut Unit, second: Page| {
                unit.binary(mode, binary, pages[0], second, broadcast, accumulate, &mut out[0]);
            };
            match broadcast {
                Broadcast::Row if row != 0 => {
                    let start = row as usize % TILE * TILE;
                    let to_top = |tile: &mut Tile| tile.0.copy_within(start..start + TILE, 0);
                    with_changed(unit, mode, pages[1], &to_top, &mut apply)
                }
                _ => apply(unit, pages[1]),
            }
        })
    }

    /// A binary operation of which the register is itself an operand.
    pub fn reuse_tile(&mut self, operation: u32, tile: u64, register: u32) -> Step {
        let (operation, operand, cb) = (Operation(operation), self.operand(tile)?, tile as u32);
        let (binary, first) = (operation.binary(), operation.reuses_first());
        let place = self.either_source(cb, if first { SOURCE_B } else { SOURCE_A });
        self.expect(operation, &[(cb, place)])?;
        self.check_registers(register, 1)?;
        self.check_type(register, operand.format.is_float())?;
        let cycles = self.binary_cycles(binary);
        let spoiled =
            binary != Binary::Mul && (self.is_spoiled(register) || self.is_blank(tile, None));
        self.operate::<1>(
            &[operand],
            (register, 1, Change::ANY),
            spoiled,
            cycles,
            |unit, mode, pages, out| {
                let scratch = &mut [0; _];
                let own = as_page(unit, mode, &out[0], operand.format, scratch);
                let (a, b) = if first { (own, pages[0]) } else { (pages[0], own) };
                unit.binary(mode, binary, a, b, Broadcast::None, false, &mut out[0]);
            },
        )
    }

    pub fn reduce_tile(&mut self, operation: u32, tile: u64, scaler: u64, register: u32) -> Step {
        let operation = Operation(operation);
        let operands = [self.operand(tile)?, self.operand(scaler)?];
        if !operands.iter().all(|operand| operand.format.is_float()) {
            let formats = operands.map(|operand| operand.format);
            return Err(self.fail(ComputeFault::IntegerOperands { formats }));
        }
        self.prefetch_after(tile);
        let (pool, dim) = operation.reduction();
        let place = if (pool, dim) == (Pool::Sum, ReduceDim::Row) { SOURCE_B } else { SOURCE_A };
        self.expect(operation, &[(tile as u32, place), (scaler as u32, 1 - place)])?;
        self.check_registers(register, 1)?;
        let compute = &self.core.compute;
        let (fresh, one_face) = (!compute.is_written(register), compute.setup.option != 0);
        // A card keeps the maxima of rows along each face's first row, so kernels reload them so.
        let transposed =
            (pool, dim) == (Pool::Max, ReduceDim::Row) && compute.transposed >> register & 1 != 0;
        let cycles = self.binary_cycles(if pool == Pool::Sum { Binary::Mul } else { Binary::Add });
        let is_holed = [tile, scaler].iter().any(|&it| compute.contents.is_holed(it as u32));
        let spoiled = is_holed && self.check_reduced_terms((tile, scaler), dim, one_face)?
            || self.is_spoiled(register);
        self.check_scaler((pool, dim), scaler);
        self.operate::<2>(
            &operands,
            (register, 1, Change::ANY),
            spoiled,
            cycles,
            |unit, mode, pages, out| {
                if transposed {
                    out[0].turn(false, true);
                }
                let mut apply = |unit: &mut Unit, scaler: Page| {
                    unit.reduce(
                        mode,
                        Reduction { pool, dim, fresh },
                        pages[0],
                        scaler,
                        &mut out[0],
                    );
                };
                match one_face {
                    true => with_changed(unit, mode, pages[1], &repeat_first_face, &mut apply),
                    false => apply(unit, pages[1]),
                }
            },
        )
    }

    /// For a print: the bits that a register would get of an element of a tile, none cut off. The
    /// tile counts from the buffer's front, or else from its back.
    pub fn tile_element(&mut self, tile: u64, at_front: bool, element: u32) -> Step<u32> {
        let (cb, tile) = (tile as u32, (tile >> 32) as u32);
        let buffer = self.buffer(cb)?;
        let (format, rows) = (buffer.spec.format, buffer.spec.tile_rows);
        let from = if at_front { buffer.front } else { buffer.back };
        if !at_front && self.kernel == COMPUTE {
            self.await_packer()?;
        }
        let address = self.tile_address(Verb::Prints, cb, from, tile)?;
        let bytes = self.core.l1.read(address, format.short_tile_bytes(rows), &self.world.dram);
        let mode = Mode { fp32_registers: true, exact: false, ..self.core.compute.mode };
        let mut values = Tile::ZERO;
        self.unit.copy(mode, Page { bytes, format, rows }, true, &mut values);
        Ok(values.0[element as usize % values.0.len()].to_bits())
    }

    /// Those of a block's registers, counted from its first, that an unwritten tile spoils.
    #[inline(never)]
    fn spoiled_products(&mut self, [left, right]: [Side; 2]) -> Step<u32> {
        let (mut spoiled, transposes) = (0, self.core.compute.setup.option & 1 != 0);
        for place in 0..left.count * right.count {
            let (a, b) = (left.tile(place / right.count), right.tile(place % right.count));
            spoiled |= u32::from(self.check_product_terms(a, b, transposes)?) << place;
        }
        Ok(spoiled)
    }

    /// One step along k. `block` holds, from its lowest bit, the block's columns in 16 bits, its rows
    /// in 15, the call's `transpose`, and the distance between the left operand's rows.
    pub fn matmul_block(&mut self, left: u64, right: u64, register: u32, block: u64) -> Step {
        let (columns, rows, pitch) = (block & 0xFFFF, block >> 16 & 0x7FFF, block >> 32);
        self.check_registers(register, columns * rows)?;
        if columns * rows == 0 {
            return Ok(());
        }
        let (rows, columns) = (rows as u32, columns as u32);
        let side = |tile: u64, count, pitch| Side {
            cb: tile as u32,
            first: (tile >> 32) as u32,
            count,
            pitch,
        };
        let step = self.core.compute.setup.skipped_columns + 1;
        let sides = [side(left, rows, pitch as u32), side(right, columns, step)];
        let shapes = [self.check_side(sides[0])?, self.check_side(sides[1])?];
        let formats = shapes.map(|(format, ..)| format);
        if formats[0].is_float() != formats[1].is_float() {
            return Err(self.fail(ComputeFault::IntegerOperands { formats }));
        }
        self.expect(Operation::MATMUL, &[(left as u32, SOURCE_B), (right as u32, SOURCE_A)])?;
        self.check_product((rows, columns), block >> 31 & 1 != 0, (right as u32, shapes[1].1))?;
        let chosen = bits(register, rows * columns);
        let mut spoiled = self.core.compute.spoiled(chosen);
        if sides.iter().any(|side| self.core.compute.contents.is_holed(side.cb)) {
            spoiled |= self.spoiled_products(sides)? << register;
        }

        let (mode, [(_, height, left_bytes), (_, _, right_bytes)]) =
            (self.core.compute.mode, shapes);
        let bytes = u64::from(rows * left_bytes + columns * right_bytes);
        let unpack = timing::UNPACK_PRODUCT.max(bytes / timing::UNPACK_BYTES_PER_CYCLE);
        // The matrix unit takes eight rows of the left operand at a time.
        let passes = u64::from(rows * columns * mode.fidelity.phases() * height.div_ceil(8));
        self.time_operation(unpack, passes * timing::MATMUL_PHASE / 4 + timing::MATMUL_CALL);

        let Core { l1, buffers, buffer_slots, compute, .. } = &mut *self.core;
        let mut pages = [Page { bytes: &[], format: Format::Bf16, rows: 0 }; REGISTERS + 1];
        let (mut start, expected) = (0, self.unit.expected());
        for index in 0..2 {
            let (Side { cb, first, count, pitch }, (format, rows, bytes)) =
                (sides[index], shapes[index]);
            let &Buffer { ref spec, front, .. } = &buffers[usize::from(buffer_slots[cb as usize])];
            let (tiles, capacity) = (l1.tiles(spec, bytes, &self.world.dram), spec.pages);
            let step = compute.walks[index].step(first, [1, columns][index]);
            let (places, mut page) = (start..start + count as usize, front + first);
            for (own, next) in pages[places.clone()].iter_mut().zip(&mut expected[places]) {
                *own = Page { bytes: tiles.get(page), format, rows };
                let later = page.wrapping_add_signed(step);
                *next = tiles.address(later.min(later.wrapping_sub(capacity)));
                page = page.wrapping_add(pitch);
            }
            start += count as usize;
        }
        let (left, right) = pages[..(rows + columns) as usize].split_at(rows as usize);
        let transpose = compute.setup.option & 1 != 0;
        let registers =
            compute.write(register, rows * columns, Change::Updates(height as usize), self.unit);
        self.unit.matmul(mode, left, right, transpose, &mut registers[register as usize..]);
        compute.describe(chosen, Some(formats[0].is_float()), spoiled);
        Ok(())
    }
}

/// Calls `apply` with a changed copy of a page. This has a large frame.
#[inline(never)]
fn with_changed(
    unit: &mut Unit,
    mode: Mode,
    page: Page,
    change: &dyn Fn(&mut Tile),
    apply: &mut dyn FnMut(&mut Unit, Page),
) {
    let (mut tile, scratch) = (Tile::ZERO, &mut [0; _]);
    unit.copy(mode, page, false, &mut tile);
    change(&mut tile);
    let changed = as_page(unit, mode, &tile, page.format, scratch);
    apply(unit, changed);
}

/// Gives every face of a scaler the first face's first row.
fn repeat_first_face(scaler: &mut Tile) {
    scaler.0.copy_within(..FACE, FACE);
    scaler.repeat(Broadcast::Row);
}

/// A register's values, as an operand beside one of format `beside`.
fn as_page<'a>(
    unit: &mut Unit,
    mode: Mode,
    tile: &Tile,
    beside: Format,
    bytes: &'a mut Scratch,
) -> Page<'a> {
    let (format, rows) = (if beside.is_float() { Format::F32 } else { Format::U32 }, TILE as u32);
    unit.pack(mode, tile, format, rows, false, bytes);
    Page { bytes, format, rows }
}
