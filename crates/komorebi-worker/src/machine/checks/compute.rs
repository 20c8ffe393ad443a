//! A compute kernel must hold its registers, and set each unit up before it uses it.
//!
//! On a card each of these mistakes gives wrong numbers and no fault. The emulator always computes
//! with a buffer's own format, so with a check switched off the numbers are right.

use komorebi_faults::{ComputeFault, PackLayout, RegisterCall, Verb};
use komorebi_tile::Format;

use crate::machine::{
    call::{Call, Step},
    state::{COMPUTE, Operation, PACKER, SOURCE_B, Setup},
};

/// Only a buffer's first few tiles are tested for narrowing.
pub const SAMPLES: u32 = 4;

impl Call<'_, '_> {
    pub fn check_registers(&mut self, first: u32, used: u64) -> Step {
        let compute = &self.core.compute;
        let (end, registers) = (u64::from(first) + used, compute.capacity() as u64);
        if end <= registers {
            return Ok(());
        }
        let (register, fp32, full_sync) = (end - 1, compute.mode.fp32_registers, compute.full_sync);
        Err(self.fail(ComputeFault::RegisterIndex { register, registers, fp32, full_sync }))
    }

    /// The vector unit reads these registers. A release only marks them as cleared, and a card's
    /// vector unit has been seen to find their old values.
    pub fn check_read(&mut self, first: u32, count: u32) -> Step {
        self.check_registers(first, count.into())?;
        let unwritten = (first..first + count).find(|&index| !self.core.compute.is_written(index));
        unwritten
            .map_or(Ok(()), |register| self.report(ComputeFault::RegisterUnwritten { register }))
    }

    #[inline]
    pub fn expect_acquired(&mut self) -> Step {
        if self.core.compute.acquired {
            return Ok(());
        }
        self.report(ComputeFault::RegisterOrder { missing: RegisterCall::Acquire })
    }

    #[inline]
    pub fn expect_waited(&mut self) -> Step {
        if self.core.packer.waited {
            return Ok(());
        }
        self.report(ComputeFault::RegisterOrder { missing: RegisterCall::Wait })
    }

    /// The matrix unit must be ready for `operation`. `operands` are its buffers, in the order of
    /// its init's arguments, each with the source register that it goes to.
    #[inline]
    pub fn expect(&mut self, operation: Operation, operands: &[(u32, usize)]) -> Step {
        self.expect_acquired()?;
        let setup = &mut self.core.compute.setup;
        setup.stale_edge &= !operation.is_reduction();
        if setup.operation != operation || !setup.started {
            self.report_missing_init(operation, operands)?;
        }
        operands.iter().try_for_each(|&(cb, place)| self.expect_format(place, cb))
    }

    #[cold]
    fn report_missing_init(&mut self, operation: Operation, operands: &[(u32, usize)]) -> Step {
        let buffers: Vec<_> = operands.iter().map(|(cb, _)| cb.to_string()).collect();
        let (buffers, last) = (buffers.join(", "), self.core.compute.setup.operation);
        let order = match operands {
            [(_, SOURCE_B), _] => "<SrcOrder::Reverse>",
            _ => "",
        };
        self.expect_started(&format!("{order}({buffers}, output)"))?;
        if last == operation {
            return Ok(());
        }
        let rest = match operation {
            _ if operation.is_reduction() => ", output",
            Operation::TILIZE => ", tiles, output",
            _ => "",
        };
        let needed_call = format!("{}({buffers}{rest})", operation.init());
        let last_init = (last != Operation::NOTHING).then(|| last.init());
        self.report(ComputeFault::NoMatrixInit { needed_call, last_init })
    }

    fn expect_started(&mut self, arguments: &str) -> Step {
        if self.core.compute.setup.started {
            return Ok(());
        }
        self.report(ComputeFault::NoStartup { arguments: arguments.into() })
    }

    #[inline]
    fn expect_format(&mut self, place: usize, cb: u32) -> Step {
        let format = self.buffer(cb)?.spec.format;
        let compute = &self.core.compute;
        let too_wide = matches!(format, Format::I32 | Format::U32) && !compute.mode.fp32_registers;
        if compute.setup.formats[place] != Some(format) || too_wide {
            self.report_wrong_format(place, cb, format)?;
        }
        Ok(())
    }

    #[cold]
    fn report_wrong_format(&mut self, place: usize, cb: u32, format: Format) -> Step {
        let Setup { started, formats, .. } = self.core.compute.setup;
        let verb = if place == PACKER { Verb::Packs } else { Verb::Unpacks };
        match formats[place] {
            set_up if set_up == Some(format) => {
                self.report(ComputeFault::NarrowRegisters { verb, format })
            }
            set_up if started => {
                self.report(ComputeFault::WrongFormat { verb, cb, format, unit: place, set_up })
            }
            _ => Ok(()),
        }
    }

    /// A function that keeps constants in the vector unit needs its own init. For the others, any
    /// init of the vector unit will do.
    pub fn expect_vector(&mut self, constants: Option<(u32, &'static str)>) -> Step {
        self.expect_acquired()?;
        let setup = &self.core.compute.setup;
        let needed = constants.map_or(!0, |(number, _)| 1 << number);
        let (started, missing) = (setup.started, setup.functions & needed == 0);
        if !started {
            self.expect_started("(input, output)")?;
        }
        if !missing {
            return Ok(());
        }
        self.report(ComputeFault::NoSfpuInit { needed_init: constants.map(|(_, init)| init) })
    }

    /// The packer must be ready to write a buffer in this layout.
    pub fn expect_packer(&mut self, cb: u32, layout: PackLayout) -> Step {
        self.expect_waited()?;
        if !self.core.compute.setup.started {
            self.expect_started(&format!("(input, {cb})"))?;
        }
        self.expect_format(PACKER, cb)?;
        let setup = &self.core.compute.setup;
        let masked = setup.packing.edge.is_some() && setup.edge_of_init && setup.stale_edge;
        match setup.layout {
            set_up if set_up != layout => {
                self.report(ComputeFault::WrongPackLayout { cb, set_up, needed: layout })
            }
            PackLayout::Tiles if masked && !setup.operation.is_reduction() => {
                self.report(ComputeFault::NoReduceUninit)
            }
            _ => Ok(()),
        }
    }

    /// Warns if the page that is `tile` from a buffer's front holds f32 that unpacking narrows.
    #[cold]
    pub(super) fn check_narrowing(&mut self, cb: u32, tile: u32) {
        let buffer = self.core.buffer(cb);
        buffer.usage.sampled += 1;
        let (spec, page) = (&buffer.spec, buffer.front.saturating_add(tile));
        let input = buffer.usage.producer_kernel() != Some(COMPUTE) && page < spec.pages;
        if spec.format != Format::F32 || spec.unpack_to_registers || !input {
            return;
        }
        let (address, bytes) = (buffer.address(page), spec.page_bytes);
        let kept_bits = if self.core.compute.mode.fp32_registers { 11 } else { 8 };
        let words = self.core.l1.read(address, bytes, &self.world.dram).as_chunks().0;
        if words.iter().any(|&word| u32::from_le_bytes(word) << (8 + kept_bits) != 0) {
            self.warn(ComputeFault::NarrowedInput { cb, kept_bits });
        }
    }
}
