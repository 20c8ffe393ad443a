//! A kernel's call into the machine, and the calls that concern the processor itself.

use std::mem;

use super::{
    COMPUTE, Core, Dram, NAMES, Pause, Places, Step,
    checks::Breach,
    count,
    processor::{Processor, Status},
};
use crate::{
    math::Unit,
    native::{Caller, L1Window},
    protocol::{Code, Finding, Mark, Print, Settings, layout::L1_BYTES},
};

/// A longer line is printed in pieces.
const LINE_BYTES: usize = 16 << 10;

/// What all cores share. It does not change during a round.
#[derive(Debug)]
pub struct World {
    pub settings: Settings,
    pub dram: Dram,
    pub places: Places,
    pub window: L1Window,
    /// The launch has X280 cores.
    pub threads: bool,
    /// Every check is switched off.
    pub unchecked: bool,
}

/// All that a kernel may touch while it runs.
pub struct Execution<'a> {
    pub core: &'a mut Core,
    pub world: &'a World,
    pub unit: &'a mut Unit,
    pub kernel: usize,
}

/// One attempt at a kernel's call.
pub struct Call<'t, 'a> {
    pub(super) core: &'t mut Core,
    pub(super) world: &'a World,
    pub(super) unit: &'t mut Unit,
    pub(super) kernel: usize,
    pub(super) caller: Caller,
    /// The kernel's run of polls, which this call ends unless it puts it back.
    pub(super) polls: u64,
}

impl<'t, 'a> Call<'t, 'a> {
    #[inline]
    pub fn new(execution: &'t mut Execution<'a>, caller: Caller) -> Self {
        let Execution { core, world, unit, kernel } = execution;
        let polls = mem::take(&mut core.processors[*kernel].spin.polls);
        Self { core, world, unit, kernel: *kernel, caller, polls }
    }

    /// How long plain C++ may now run before it must call [`refuel`](Self::refuel).
    #[inline]
    pub fn fuel(&self) -> i64 {
        self.core.far.saturating_sub(self.clock()) as i64
    }

    #[inline]
    pub(super) fn me(&mut self) -> &mut Processor {
        &mut self.core.processors[self.kernel]
    }

    #[inline]
    pub(super) fn clock(&self) -> u64 {
        self.core.processors[self.kernel].clock
    }

    #[inline]
    pub(super) fn spend(&mut self, cycles: u64) {
        self.core.spend(self.kernel, cycles);
    }

    pub(super) fn pause<T>(&mut self, status: Status) -> Step<T> {
        self.me().status = status;
        self.me().spin.polls = self.polls;
        Err(Pause)
    }

    /// Waits until the round has reached this kernel's time.
    #[inline]
    pub(super) fn in_round(&mut self) -> Step {
        if self.clock() < self.core.horizon {
            return Ok(());
        }
        self.pause(Status::Ready { ordered: true })
    }

    /// Waits until all that happens earlier on this core has happened.
    #[inline]
    pub(super) fn in_order(&mut self) -> Step {
        self.in_round()?;
        if self.core.is_first(self.kernel) {
            return Ok(());
        }
        self.pause(Status::Ready { ordered: true })
    }

    /// Ends the launch. `deed` completes
    /// "the reader on core 3 ...", and `label` goes on its line.
    #[cold]
    pub(super) fn fault(&mut self, code: Code, deed: &str, label: String, help: &str) -> Pause {
        let (core, kernel) = (self.core.index, self.kernel);
        self.core.fault = Some(Finding {
            code,
            title: format!("the {} on core {core} {deed}", NAMES[kernel]),
            marks: vec![Mark { core, kernel: kernel as u8, frames: Vec::new(), text: label }],
            help: help.into(),
        });
        Pause
    }

    /// Plain C++ has used up its fuel.
    pub fn refuel(&mut self) -> Step {
        self.check_private()?;
        if self.clock() >= self.core.far {
            return self.pause(Status::Ready { ordered: false });
        }
        self.me().spin.polls = self.polls;
        Ok(())
    }

    /// `kernel_main` has returned.
    pub fn finish(&mut self) -> Step {
        if self.kernel == COMPUTE {
            self.meet()?;
        }
        self.end_line();
        self.check_return()?;
        self.pause(Status::Returned)
    }

    pub fn now(&mut self) -> Step<u64> {
        Ok(self.clock())
    }

    pub fn park(&mut self, until: u64) -> Step {
        self.rest(Status::Parked { until, timer: false })
    }

    pub fn sleep(&mut self, until: u64) -> Step {
        self.rest(Status::Parked { until, timer: true })
    }

    /// Pauses until something changes, unless something has since the last time.
    pub(super) fn rest(&mut self, status: Status) -> Step {
        let me = self.me();
        if mem::take(&mut me.woken) | mem::take(&mut me.stirred) {
            me.tested = None;
            // A card's three compute processors wait together.
            if self.kernel == COMPUTE && self.core.packer.queue.is_empty() {
                let (now, core) = (self.clock(), &mut *self.core);
                core.compute.math_clock = core.compute.math_clock.max(now);
                core.packer.clock = core.packer.clock.max(now);
            }
            return Ok(());
        }
        self.pause(status)
    }

    /// Keeps this place for the host's report, since the kernel will have left it by then.
    pub fn giving_up(&mut self) -> Step {
        if self.me().gave_up.is_none() {
            let parked = Status::Parked { until: 0, timer: false };
            let state = self.core.describe(self.kernel, parked, Vec::new());
            self.me().gave_up = Some(state);
            // The scheduler adds the backtrace.
            return self.pause(Status::Ready { ordered: false });
        }
        Ok(())
    }

    pub fn argument_address(&mut self, index: u32) -> Step<u32> {
        self.me().spin.polls = self.polls;
        Ok(Core::arguments(self.kernel).wrapping_add(index.wrapping_mul(4)))
    }

    pub fn argument(&mut self, index: u32) -> Step<u32> {
        let given = self.me().argument_count;
        if index >= given {
            let breach = Breach::new(
                "reads past the end of its arguments",
                format!("reads word {index} of {}", count(given, "word")),
                "give this kernel more arguments; in a loaded program, the runtime's own come \
                 first (19 words on a mover, 4 on compute)",
            );
            self.broke(Code::ArgumentIndex, breach)?;
        }
        self.me().spin.polls = self.polls;
        let address = Core::arguments(self.kernel).wrapping_add(index.wrapping_mul(4));
        Ok(self.core.l1.word(address % L1_BYTES, &self.world.dram))
    }

    /// A kernel's common arguments follow its own, so the end of the whole list guards neither.
    pub fn check_argument(&mut self, index: u32, given: u32, common: bool) -> Step {
        self.me().spin.polls = self.polls;
        if index < given {
            return Ok(());
        }
        let list = if common { "common arguments" } else { "arguments" };
        let label = format!("reads word {index} of {}", count(given, "word"));
        let (deed, help) =
            (format!("reads past the end of its {list}"), format!("give this kernel more {list}"));
        self.broke(Code::ArgumentIndex, Breach::new(deed, label, help))
    }

    /// The core's NoC x and y, then its column and row.
    pub fn coordinate(&mut self, axis: u32) -> Step<u32> {
        self.me().spin.polls = self.polls;
        let (core, columns) = (self.core.index, self.world.settings.columns);
        Ok([self.core.noc.0, self.core.noc.1, core % columns, core / columns][axis as usize % 4])
    }

    pub fn assertion_failed(&mut self) -> Step {
        let help = "the kernel's own check does not hold; print its operands with DPRINT";
        self.broke(Code::Assertion, Breach::new("failed an assertion", "this is false", help))
    }

    pub fn print(&mut self, text: &[u8]) -> Step {
        self.in_round()?;
        for &byte in text {
            if byte != b'\n' {
                self.me().line.push(byte);
            }
            if byte == b'\n' || self.me().line.len() >= LINE_BYTES {
                self.emit_line();
            }
        }
        Ok(())
    }

    fn end_line(&mut self) {
        if !self.me().line.is_empty() {
            self.emit_line();
        }
    }

    fn emit_line(&mut self) {
        let text = String::from_utf8_lossy(&mem::take(&mut self.me().line)).into_owned();
        let print = Print { core: self.core.index, kernel: self.kernel as u8, text };
        self.core.prints.push((self.clock(), print));
    }
}
