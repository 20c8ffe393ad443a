//! One attempt at a kernel's call: how it spends time, pauses and faults.

use std::mem;

use komorebi_faults::{BufferFault, Code, Fault};

use super::state::{Buffer, CallSite, Core, Processor, Status, World};
use crate::{
    math::Unit,
    native::{Caller, Frames},
    protocol::Finding,
};

/// The kernel must stop here. Its processor's state, or its core's fault, says why.
#[derive(Debug)]
pub struct Pause;

/// The answer to a kernel's call.
pub type Step<T = ()> = Result<T, Pause>;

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
    /// The kernel's count of polls in a row. A call that changes nothing writes it back; any other
    /// leaves it at 0.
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
        self.core.run_ahead_limit.saturating_sub(self.clock()) as i64
    }

    /// The calling processor.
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

    /// Pauses the whole core until the next round.
    pub(super) fn end_round(&mut self) -> Step {
        (self.core.horizon, self.core.run_ahead_limit) = (0, 0);
        self.pause(Status::Ready { ordered: false })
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

    #[inline]
    pub(super) fn buffer(&mut self, cb: u32) -> Step<&mut Buffer> {
        match self.core.buffer_slots.get(cb as usize) {
            Some(&place) if usize::from(place) < self.core.buffers.len() => {
                Ok(self.core.buffer(cb))
            }
            _ => Err(self.no_buffer(cb)),
        }
    }

    #[cold]
    fn no_buffer(&mut self, cb: u32) -> Pause {
        let existing = self.core.buffers.iter().map(|buffer| buffer.spec.index).collect();
        self.fail(BufferFault::Missing { cb, existing })
    }

    /// Whether a check is on.
    #[inline]
    pub(super) fn checks(&self, check: Code) -> bool {
        self.world.settings.allowed & check.bit() == 0
    }

    /// Whether every check is off, so that nothing need be kept for them.
    #[inline]
    pub(super) fn checks_nothing(&self) -> bool {
        self.world.unchecked
    }

    /// This call, for a later report to mark.
    #[inline(always)]
    pub(super) fn site(&self) -> CallSite {
        let frames = if self.checks_nothing() { Frames::default() } else { self.caller.frames() };
        CallSite { core: self.core.index, kernel: self.kernel as u8, frames }
    }

    /// Ends the launch, because this call cannot go on.
    #[cold]
    #[inline(never)]
    pub(super) fn fail(&mut self, fault: impl Into<Fault>) -> Pause {
        self.core.fault = Some(self.core.finding(self.kernel, &[], fault.into(), None).into());
        Pause
    }

    /// This call fails a check. That ends the launch, unless the check is switched off.
    #[cold]
    #[inline(never)]
    pub(super) fn report(&mut self, fault: impl Into<Fault>) -> Step {
        self.report_with(fault, None)
    }

    /// The same, and marks a second line, such as that of the read whose barrier is missing.
    #[cold]
    #[inline(never)]
    pub(super) fn report_with(
        &mut self,
        fault: impl Into<Fault>,
        related: Option<CallSite>,
    ) -> Step {
        self.end_if_checked(&[], fault.into(), related)
    }

    /// The same, for a fault that lies with an earlier call of this kernel.
    #[cold]
    #[inline(never)]
    pub(super) fn report_at(&mut self, site: CallSite, fault: impl Into<Fault>) -> Step {
        self.end_if_checked(&site.frames, fault.into(), None)
    }

    fn end_if_checked(&mut self, frames: &[u32], fault: Fault, related: Option<CallSite>) -> Step {
        if !self.checks(fault.code()) {
            return Ok(());
        }
        self.end_launch(self.core.finding(self.kernel, frames, fault, related))
    }

    /// The same for a report that is ready.
    pub(super) fn end_if_on(&mut self, finding: Finding) -> Step {
        if self.checks(finding.code) { self.end_launch(finding) } else { Ok(()) }
    }

    pub(super) fn end_launch(&mut self, finding: Finding) -> Step {
        self.core.fault = Some(finding.into());
        Err(Pause)
    }

    /// Tells the user, once, of something that may well be meant. The launch goes on.
    #[cold]
    pub(super) fn warn(&mut self, fault: impl Into<Fault>) {
        self.warn_at(self.site(), fault);
    }

    /// The same, for something that lies with an earlier call of this kernel.
    #[cold]
    pub(super) fn warn_at(&mut self, site: CallSite, fault: impl Into<Fault>) {
        let fault = fault.into();
        let kind = (self.core.program, fault.code());
        if self.checks(fault.code()) && !self.core.warned.contains(&kind) {
            self.core.warned.push(kind);
            let finding = self.core.finding(self.kernel, &site.frames, fault, None);
            self.core.warnings.push(finding);
        }
    }
}
