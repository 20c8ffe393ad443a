//! The unpack and math processors: operations from circular buffers into the registers.
//!
//! The arithmetic itself is in [`crate::math`]. The unpacker runs on the compute kernel's own clock,
//! and at most one operation ahead of the math processor's.

use komorebi_tile::Format;

use super::{Call, Step, count, l1::Source, timing};
use crate::{
    math::{Binary, Broadcast, Mode, Page, Tile},
    protocol::Group,
};

/// Registers of 16 bits; with 32 there are half as many.
const REGISTERS: usize = 16;

/// Operations, as in `komorebi/emulator/compute.h`.
const BINARIES: [Binary; 3] = [Binary::Add, Binary::Sub, Binary::Mul];
const MATMUL: u32 = 3;

#[derive(Clone, Copy, Debug, Default)]
pub struct Half {
    /// When math handed it to the packer, if it has.
    pub committed: Option<u64>,
    /// When the packer last gave it back.
    pub released: u64,
    /// A bit for each register that may not be zero.
    pub written: u32,
}

pub struct Compute {
    pub mode: Mode,
    pub math_clock: u64,
    pub halves: [Half; 2],
    /// The half that math works on. With full sync there is only one, which has all registers.
    pub half: usize,
    full_sync: bool,
    /// Made on first use.
    tiles: Vec<Tile>,
    /// What the last init asked for: a transposed right operand, or adding to the register.
    transpose: bool,
    accumulate: bool,
}

/// A tile in a buffer, found but not yet borrowed.
#[derive(Clone, Copy)]
struct Operand {
    source: Source,
    format: Format,
    rows: u32,
}

impl Operand {
    fn bytes(self) -> u32 {
        self.format.short_tile_bytes(self.rows)
    }
}

impl Compute {
    pub fn new(group: Option<&Group>) -> Self {
        let mode = Mode {
            fidelity: group.map(|group| group.fidelity).unwrap_or_default(),
            fp32_registers: group.is_some_and(|group| group.fp32_registers),
            precise_bfp8: group.is_some_and(|group| group.precise_bfp8),
            exact: false,
        };
        Self {
            mode,
            math_clock: 0,
            halves: Default::default(),
            half: 0,
            full_sync: group.is_some_and(|group| group.full_sync),
            tiles: Vec::new(),
            transpose: false,
            accumulate: false,
        }
    }

    /// Registers between an acquire and its release.
    fn capacity(&self) -> usize {
        REGISTERS >> u32::from(self.mode.fp32_registers) >> u32::from(!self.full_sync)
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
    fn write(&mut self, first: u32, count: u32) -> &mut [Tile] {
        self.halves[self.half].written |= ((1 << count) - 1) << first;
        self.registers(self.half)
    }
}

impl Call<'_, '_> {
    pub(super) fn check_registers(&mut self, first: u32, used: u64) -> Step {
        let compute = &self.core.compute;
        let capacity = compute.capacity() as u64;
        if u64::from(first) + used <= capacity {
            return Ok(());
        }
        let last = u64::from(first) + used - 1;
        let on = |setting| if setting { "on" } else { "off" };
        let help = format!(
            "there are 8 registers, halved by fp32 accumulation (here {}) and doubled by full sync \
             (here {})",
            on(compute.mode.fp32_registers),
            on(compute.full_sync)
        );
        let label = format!("uses register {last}, and the last is {}", capacity - 1);
        Err(self.fault("register-index", "uses a register that does not exist", label, &help))
    }

    /// The address of a tile, counted from page `from` of a buffer. Tiles never wrap.
    pub(super) fn tile_address(&mut self, verb: &str, cb: u32, from: u32, tile: u32) -> Step<u32> {
        let buffer = self.buffer(cb)?;
        let spec = &buffer.spec;
        let (format, pages) = (spec.format, spec.pages);
        let start = (u64::from(from) + u64::from(tile)) * u64::from(spec.page_bytes);
        let end = start + u64::from(format.short_tile_bytes(spec.tile_rows));
        if format == Format::F64 {
            let label = format!("buffer {cb} holds f64");
            let help = "a Tensix has no f64 arithmetic; use f32";
            return Err(self.fault("tile-format", &format!("{verb} a tile of f64"), label, help));
        }
        if end <= u64::from(pages) * u64::from(spec.page_bytes) {
            return Ok(spec.address + start as u32);
        }
        let label = format!("{verb} tile {tile} from page {from}, of {}", count(pages, "page"));
        let deed = format!("{verb} a tile past the end of buffer {cb}");
        let help = "tiles count from the buffer's read or write pointer, and never wrap";
        Err(self.fault("buffer-wrap", &deed, label, help))
    }

    /// `tile` is a buffer's index, and in the high half a tile counted from its front.
    fn operand(&mut self, tile: u64) -> Step<Operand> {
        let (cb, tile) = (tile as u32, (tile >> 32) as u32);
        let buffer = self.buffer(cb)?;
        let (front, format, rows) = (buffer.front, buffer.spec.format, buffer.spec.tile_rows);
        let address = self.tile_address("unpacks", cb, front, tile)?;
        self.check_unpack(cb, tile)?;
        let source = self.core.l1.locate(address, format.short_tile_bytes(rows), &self.world.dram);
        Ok(Operand { source, format, rows })
    }

    /// Times an operation, and runs it on its operands' pages and on math's registers, of which it
    /// writes `written` from `first`.
    fn operate<const N: usize>(
        &mut self,
        operands: &[Operand],
        (first, written): (u32, u32),
        (unpack, math): (u64, u64),
        operation: impl FnOnce(&mut crate::math::Unit, Mode, &[Page<'_>], &mut [Tile]),
    ) -> Step {
        self.check_registers(first, written.into())?;
        let core = &mut *self.core;
        let unpacker = &mut core.processors[self.kernel].clock;
        let start = core.compute.math_clock.max(*unpacker + unpack.min(timing::UNPACK_TILE));
        *unpacker = start.max(*unpacker + unpack);
        core.compute.math_clock = (start + math).max(*unpacker);

        let mut pages = [Page { bytes: &[], format: Format::Bf16, rows: 0 }; N];
        for (page, operand) in pages.iter_mut().zip(operands) {
            let bytes = core.l1.view(operand.source, operand.bytes(), &self.world.dram);
            *page = Page { bytes, format: operand.format, rows: operand.rows };
        }
        let mode = core.compute.mode;
        let registers =
            &mut core.compute.write(first, written)[first as usize..][..written as usize];
        operation(self.unit, mode, &pages[..operands.len()], registers);
        Ok(())
    }

    pub fn startup(&mut self, source_a: u32, source_b: u32, output: u32) -> Step {
        // A card accepts indices that have no buffer here, and so do shipped kernels.
        let _ = (source_a, source_b, output);
        self.spend(timing::STARTUP);
        Ok(())
    }

    /// An operation's init. `flag` is `transpose` for a matmul, and otherwise `acc_to_dest`.
    pub fn configure(&mut self, operation: u32, _first: u32, _second: u32, flag: bool) -> Step {
        self.core.compute.transpose = flag && operation == MATMUL;
        self.core.compute.accumulate = flag && operation != MATMUL;
        self.spend(timing::OPERATION_INIT);
        Ok(())
    }

    pub fn copy_tile(&mut self, cb: u32, tile: u32, register: u32) -> Step {
        let operand = self.operand(u64::from(tile) << 32 | u64::from(cb))?;
        let direct = self.core.buffer(cb).spec.unpack_to_registers;
        let unpack = if direct { timing::UNPACK_DIRECT } else { timing::UNPACK_TILE };
        self.operate::<1>(
            &[operand],
            (register, 1),
            (unpack, timing::ELEMENTWISE),
            |unit, mode, pages, out| {
                unit.copy(mode, pages[0], direct, &mut out[0]);
            },
        )
    }

    pub fn binary_tiles(&mut self, operation: u32, a: u64, b: u64, register: u32) -> Step {
        let operands = [self.operand(a)?, self.operand(b)?];
        let operation = BINARIES[operation as usize % BINARIES.len()];
        let compute = &self.core.compute;
        let phases = if operation == Binary::Mul { compute.mode.fidelity.phases() } else { 1 };
        let cycles = (timing::UNPACK_TILE, timing::ELEMENTWISE * u64::from(phases));
        let accumulate = compute.accumulate;
        self.operate::<2>(&operands, (register, 1), cycles, |unit, mode, pages, out| {
            unit.binary(
                mode,
                operation,
                pages[0],
                pages[1],
                Broadcast::None,
                accumulate,
                &mut out[0],
            );
        })
    }

    /// One step along k. `block` holds, 16 bits each from the lowest, the block's columns and rows,
    /// and then the distance between the left operand's rows.
    pub fn matmul_block(&mut self, left: u64, right: u64, register: u32, block: u64) -> Step {
        let (columns, rows, pitch) = (block & 0xFFFF, block >> 16 & 0xFFFF, block >> 32);
        self.check_registers(register, columns * rows)?;
        if columns * rows == 0 {
            return Ok(());
        }
        let lefts = (0..rows).map(|row| left.wrapping_add((row * pitch) << 32));
        let rights = (0..columns).map(|column| right.wrapping_add(column << 32));
        let mut operands = [self.operand(left)?; REGISTERS + 1];
        for (operand, tile) in operands.iter_mut().zip(lefts.chain(rights)).skip(1) {
            *operand = self.operand(tile)?;
        }
        let operands = &operands[..(rows + columns) as usize];

        let compute = &self.core.compute;
        let bytes: u32 = operands.iter().map(|operand| operand.bytes()).sum();
        let unpack = timing::UNPACK_TILE.max(u64::from(bytes) / timing::UNPACK_BYTES_PER_CYCLE);
        // The matrix unit takes eight rows of the left operand at a time.
        let passes = u64::from(compute.mode.fidelity.phases() * operands[0].rows.div_ceil(8));
        let math = rows * columns * (passes * timing::MATMUL_PHASE / 4 + timing::MATMUL_EXTRA);
        let (transpose, written) = (compute.transpose, (register, (rows * columns) as u32));
        self.operate::<{ REGISTERS + 1 }>(
            operands,
            written,
            (unpack, math),
            |unit, mode, pages, out| {
                let (left, right) = pages.split_at(rows as usize);
                unit.matmul(mode, left, right, transpose, out);
            },
        )
    }

    pub fn vector_binary(&mut self, operation: u32, a: u32, b: u32, out: u32) -> Step {
        self.check_registers(a.max(b).max(out), 1)?;
        let compute = &mut self.core.compute;
        compute.math_clock += timing::VECTOR_BINARY;
        let (mode, operation) = (compute.mode, BINARIES[operation as usize % BINARIES.len()]);
        let registers = compute.write(out, 1);
        self.unit.vector_binary(mode, operation, a as usize, b as usize, out as usize, registers);
        Ok(())
    }

    pub fn fill_tile(&mut self, register: u32, value: f32) -> Step {
        self.check_registers(register, 1)?;
        let compute = &mut self.core.compute;
        compute.math_clock += timing::VECTOR_FILL;
        self.unit.fill(compute.mode, value, &mut compute.write(register, 1)[register as usize]);
        Ok(())
    }
}
