//! Runs a core's kernels: always the one whose clock is furthest behind.
//!
//! The exception is compute on a core that reads in bulk. Its turns are long, and come in few rounds
//! of each core, so threads would wait for each other. Compute sends nothing, so its
//! turn is *deferred* while the movers have other things to wait for. When any core needs its
//! compute, all deferred turns are taken together.

use std::mem;

use komorebi_faults::ProcessorFault;

use super::{
    call::Execution,
    state::{COMPUTE, Core, DelayRng, Packet, Payload, Processor, Spin, Status, World},
    timing::NEVER,
};
use crate::{math::Unit, native::CrashCause};

/// Compute is deferred by at most so many cycles. What it pushes meanwhile is sent with the right
/// time, but joins the fabric's queues out of order.
const MAX_DEFERRAL: u64 = 32_768;

/// How far cores may go in a round. The fields of [`Core`] with these names explain the first three.
#[derive(Clone, Copy)]
pub struct Slice {
    pub horizon: u64,
    pub window: u64,
    pub run_ahead_limit: u64,
    /// Other cores are busy too.
    pub defers_compute: bool,
}

impl Core {
    /// When it next has something to do, give-up limits apart.
    pub fn next(&self) -> u64 {
        let arrival = self.inbox.front().map_or(NEVER, |write| write.0);
        let [reader, compute, writer] = self.processors.each_ref().map(Processor::next);
        arrival.min(reader).min(writer).min(if self.deferred.is_some() { NEVER } else { compute })
    }

    /// Whether all that it still does is to poll other memory, which has not changed meanwhile.
    pub fn polls_in_vain(&self, world: &World) -> bool {
        let is_stuck = |it: &Processor| it.next() == NEVER || it.spin.futile == Some(world.changes);
        self.inbox.is_empty() && self.processors.iter().all(is_stuck)
    }

    /// Its earliest give-up limit.
    pub fn limit(&self) -> u64 {
        self.processors.iter().map(Processor::limit).fold(NEVER, u64::min)
    }

    /// Wakes the kernels whose limits lie at or before `time`.
    pub fn expire(&mut self, time: u64) {
        for processor in self.processors.iter_mut().filter(|processor| processor.limit() <= time) {
            processor.wake(processor.limit());
        }
    }

    /// When its last kernel returned, if all have.
    pub fn returned(&self) -> Option<u64> {
        let ends =
            self.processors.iter().map(|p| (p.status == Status::Returned).then_some(p.clock));
        ends.into_iter().try_fold(0, |last, end| Some(end?.max(last)))
    }

    /// Accepts a write from the host.
    pub fn post(&mut self, time: u64, address: u32, bytes: &[u8]) {
        self.deliver(time, address, Packet { payload: Payload::of(bytes), signal: None });
    }

    /// The fabric has timed all that this core sent.
    pub fn end_round(&mut self) {
        self.outbox.payloads.clear();
        self.outbox.copies.clear();
        self.signals.earlier.clear();
        for processor in &mut self.processors {
            processor.traffic.untimed = Default::default();
            if let Status::Barrier { kind, noc } = processor.status {
                processor.wake(processor.traffic.done[noc][kind]);
            }
        }
    }

    /// Runs the core until its kernels wait for something remote or reach the slice's end.
    pub fn run(&mut self, slice: Slice, world: &World, unit: &mut Unit) {
        let Slice { horizon, window, run_ahead_limit, mut defers_compute } = slice;
        (self.horizon, self.window, self.run_ahead_limit) = (horizon, window, run_ahead_limit);
        let since = self.deferred.take().unwrap_or(horizon);
        while self.fault.is_none() {
            let mut due = self.processors.each_ref().map(|processor| match processor.status {
                Status::Ready { ordered: false } if processor.clock < self.run_ahead_limit => {
                    processor.clock
                }
                Status::Ready { .. } if processor.clock < self.horizon => processor.clock,
                Status::Parked { until, .. } if until < self.horizon => until,
                _ => NEVER,
            });
            let arrival = self.inbox.front().map(|write| write.0).filter(|&at| at < self.horizon);
            defers_compute &= arrival.is_none();
            let defers = defers_compute
                && self.reads_in_bulk
                && matches!(self.processors[COMPUTE].status, Status::Ready { .. })
                && mem::replace(&mut due[COMPUTE], NEVER) != NEVER;
            let (time, kernel) = due.into_iter().zip(0..).fold((NEVER, 0), Ord::min);
            if arrival.is_some_and(|arrival| arrival <= time) {
                self.receive(world);
            } else if time == NEVER {
                self.deferred = defers.then_some(since);
                break;
            } else if self.processors[kernel].limit() == time {
                self.processors[kernel].wake(time);
            } else if let Some(stall @ 1..) = self.rng.as_mut().map(DelayRng::delay) {
                self.processors[kernel].clock += stall;
            } else {
                self.record_turn_start(kernel);
                self.resume(kernel, world, unit);
                // A mover may be waiting for compute to catch up.
                let Processor { status, clock, .. } = self.processors[kernel];
                defers_compute &=
                    status != (Status::Ready { ordered: true }) || clock >= self.horizon;
                self.switch_if_asked(world);
                self.record_turn_end(kernel);
            }
        }
        world.window.leave(self.index);
    }

    /// Whether a deferred turn of compute must be taken in the round that has just run this core.
    pub fn needs_compute(&self) -> bool {
        let goes_on = |mover: usize| {
            matches!(self.processors[mover].status, Status::Barrier { .. } | Status::Ready { .. })
        };
        self.deferred
            .is_some_and(|since| !(goes_on(0) || goes_on(2)) || self.horizon > since + MAX_DEFERRAL)
    }

    /// Gives compute its deferred turn. It sends nothing.
    pub fn run_deferred(&mut self, world: &World, unit: &mut Unit) {
        self.deferred = None;
        self.record_turn_start(COMPUTE);
        self.resume(COMPUTE, world, unit);
        self.switch_if_asked(world);
        self.record_turn_end(COMPUTE);
        world.window.leave(self.index);
    }

    #[inline]
    fn switch_if_asked(&mut self, world: &World) {
        if self.next_program.is_some() && self.fault.is_none() {
            self.switch(world);
        }
    }

    fn receive(&mut self, world: &World) {
        // The body of `km::each` has no hooks and keeps pointers, so its pages must be its own.
        let program = self.program;
        let shares = || !world.programs.get(program).is_some_and(|it| it.vectors);
        let dram = &world.dram;
        let (time, address, Packet { payload, signal }) =
            self.inbox.pop_front().expect("a write is due");
        let sum;
        let bytes = if let Payload::Increment(amount) = payload {
            sum = self.l1.word(address, dram).wrapping_add(amount).to_le_bytes();
            &sum
        } else {
            payload.bytes()
        };
        if let Some(signal) = signal {
            let range = address..address + bytes.len() as u32;
            let new = bytes.first_chunk().copied().map_or(0, u32::from_le_bytes);
            let old =
                if let Payload::Increment(amount) = payload { new.wrapping_sub(amount) } else { 0 };
            let race = self.arrive((range, signal), ([old, new], bytes), world);
            self.fault = race.map(Box::new);
        }
        if !matches!(&payload, Payload::Shared(shared) if shares() && self.l1.share(address, shared))
        {
            self.l1.overwrite(address, bytes.len() as u32, dram).copy_from_slice(bytes);
        }
        self.progressed = true;
        self.l1_changed(time, address..address + bytes.len() as u32, None);
    }

    fn resume(&mut self, kernel: usize, world: &World, unit: &mut Unit) {
        let mut fiber = self.fibers[kernel].take().expect("a ready processor has a kernel");
        // No hook would take the window for an address that is cast and given to the library.
        if self.unhooked_access {
            world.window.take(self.index);
        }
        self.processors[kernel].spin.polls |= Spin::SINCE_RESUME;
        let had_given_up = self.processors[kernel].gave_up.is_some();
        if let Err(crash) = fiber.resume(&mut Execution { core: self, world, unit, kernel }) {
            self.fault = Some(
                self.finding(kernel, &crash.frames, self.crash_fault(crash.cause).into(), None)
                    .into(),
            );
        } else if let Some(fault) = self.fault.as_mut().filter(|f| f.marks[0].frames.is_empty()) {
            fault.marks[0].frames = fiber.backtrace();
        } else if !had_given_up && let Some(state) = &mut self.processors[kernel].gave_up {
            state.frames = fiber.backtrace();
        }
        self.fibers[kernel] = Some(fiber);
        self.progressed |= self.processors[kernel].spin.polls & Spin::SINCE_RESUME == 0;
        if let Some((time, bytes)) = self.stored.take() {
            self.l1_changed(time, bytes, Some(kernel));
        }
    }

    fn crash_fault(&self, cause: CrashCause) -> ProcessorFault {
        let in_thread = self.x280.is_some();
        match cause {
            CrashCause::StackOverflow => ProcessorFault::StackExhausted { in_thread },
            CrashCause::BadAddress(_) if in_thread => ProcessorFault::BadPointerInThread,
            CrashCause::BadAddress(address) => ProcessorFault::BadPointer { null: address == 0 },
            CrashCause::Division => ProcessorFault::DivisionByZero,
            CrashCause::EndlessLoop => ProcessorFault::EndlessLoop,
            CrashCause::Abort => ProcessorFault::Abort,
        }
    }

    /// Checks a thread's deadline after it has run. Returns a region that it waits for: no page of L1
    /// may alias that when it runs again.
    pub fn end_thread_turn(&mut self) -> Option<u32> {
        let thread = self.x280.as_mut()?;
        let processor = &self.processors[0];
        let running = matches!(processor.status, Status::Ready { .. });
        let wanted = thread.wanted.take().inspect(|_| thread.released = true);
        if self.fault.is_none() && running && processor.clock > thread.limit {
            let frames = self.fibers[0].as_ref().map(|fiber| fiber.backtrace()).unwrap_or_default();
            self.fault =
                Some(self.finding(0, &frames, ProcessorFault::ThreadDeadline.into(), None).into());
        }
        wanted
    }
}
