//! A compute kernel must set each unit up before it uses it.
//!
//! On a card each of these mistakes gives wrong numbers and no fault. The emulator always computes
//! with a buffer's own format, so with a check switched off the numbers are right.

use komorebi_faults::{
    ComputeFault,
    ComputeProcessor::{Math, Pack},
    PackLayout, Verb,
};
use komorebi_tile::Format;

use crate::{
    machine::{
        call::{Call, Step},
        state::{COMPUTE, CallSite, Lack, Operation, PACKER, SOURCE_B, Setup},
    },
    math::INITS,
};

/// Only a buffer's first few tiles are tested for narrowing.
pub const SAMPLES: u32 = 4;

impl Call<'_, '_> {
    /// The matrix unit must be ready for `operation`. `operands` are its buffers, in the order of
    /// its init's arguments, each with the source register that it goes to.
    #[inline(always)]
    pub fn expect(&mut self, operation: Operation, operands: &[(u32, usize)]) -> Step {
        self.expect_processor(operands.is_empty().then_some(Math))?;
        self.expect_acquired()?;
        let setup = &mut self.core.compute.setup;
        setup.stale_edge &= !operation.is_reduction();
        if setup.operation != operation || !setup.started {
            self.report_missing_init(operation, operands)?;
        }
        for (index, &(cb, place)) in operands.iter().enumerate() {
            self.expect_format(place, cb)?;
            self.check_operand(operation, index, cb, place)?;
        }
        Ok(())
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

    #[inline]
    fn expect_started(&mut self, arguments: &str) -> Step {
        if self.core.compute.setup.started {
            return Ok(());
        }
        self.report(ComputeFault::NoStartup { arguments: arguments.into() })
    }

    #[inline(always)]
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

    /// The start-up must come first and once. The older calls that include one were `repeatable`,
    /// but not while a processor has the registers.
    pub fn check_startup(&mut self, repeatable: bool) -> Step {
        self.expect_processor(None)?;
        let (compute, waited) = (&self.core.compute, self.core.packer.waited);
        let Setup { started, has_worked, operation, .. } = compute.setup;
        if started && (compute.acquired || waited || has_worked && !repeatable) {
            self.report(ComputeFault::SecondStartup)
        } else if !started && !repeatable && operation != Operation::NOTHING {
            self.report(ComputeFault::LateStartup { init: operation.init() })
        } else {
            Ok(())
        }
    }

    /// No other init takes the unpacker out of its mode for tilizing.
    pub fn check_init(&mut self, operation: Operation) -> Step {
        let Setup { operation: last, tilize_init, .. } = self.core.compute.setup;
        if last != Operation::TILIZE || [last, Operation::NOTHING].contains(&operation) {
            return Ok(());
        }
        self.report_with(ComputeFault::NoTilizeUninit, Some(tilize_init))
    }

    /// A function that keeps constants in the vector unit needs them to be there. `init` is the
    /// number of its init. If that is 0, any init of the vector unit will do.
    pub fn expect_vector(&mut self, init: usize) -> Step {
        let lent = self.core.compute.lent.is_some();
        self.expect_processor(Some(if lent { Pack } else { Math }))?;
        self.expect_acquired()?;
        self.expect_started("(input, output)")?;
        let (site, compute) = (self.later_site(), &mut self.core.compute);
        let Err(lack) = compute.setup.constants.run(init, compute.mode.fp32_registers, site) else {
            return Ok(());
        };
        let needed_init = init.checked_sub(1).map(|index| INITS[index].0);
        match (lack, needed_init) {
            (Lack::OverwrittenBy(site), Some(init)) => {
                self.report_with(ComputeFault::SfpuInitUndone { init }, Some(site))
            }
            _ => self.report(ComputeFault::NoSfpuInit { needed_init }),
        }
    }

    /// Gives this call's site if it is asked for, and borrows nothing.
    pub fn later_site(&self) -> impl FnOnce() -> CallSite + use<> {
        let (core, kernel, caller) = (self.core.index, self.kernel as u8, self.caller);
        move || CallSite { core, kernel, frames: caller.frames() }
    }

    /// The packer must be ready to write a buffer in this layout.
    pub fn expect_packer(&mut self, cb: u32, layout: PackLayout) -> Step {
        self.expect_processor(Some(Pack))?;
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
