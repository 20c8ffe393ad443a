//! The record of one kernel: every cycle of its handlers gets a cause and a line.

use std::{
    collections::{HashMap, VecDeque},
    mem,
};

use komorebi_faults::Kernel;

use super::{
    access::READS,
    buffer::Need,
    meter::Meter,
    processor::COMPUTE,
    transfer::{Outbox, Transfer, TransferKind},
};
use crate::{
    native::Caller,
    protocol::{
        frame_parts,
        recording::{Cause, Cost, LineCost, RecordOptions, Route, Shares, Span, SpanKind, Stack},
    },
};

/// The kinds of call that a recorder tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    Other,
    Now,
    /// Until something changes.
    Rest,
    Poll,
    Semaphore,
    Pages,
    Room,
    Send,
    Increment,
    Barrier,
    /// Math may wait for the packer here.
    Acquire,
    Meet,
    Issued,
    Ended,
}

impl CallKind {
    /// The kind of the service with this name.
    pub const fn of_service(name: &str) -> Self {
        match name.as_bytes() {
            b"now" => Self::Now,
            b"park" | b"sleep" => Self::Rest,
            b"semaphore_wait" => Self::Semaphore,
            b"pages_filled" | b"wait_front" => Self::Pages,
            b"pages_free" | b"reserve_back" => Self::Room,
            b"noc_read" | b"noc_write" | b"noc_write_word" | b"noc_multicast" => Self::Send,
            b"noc_increment" => Self::Increment,
            b"noc_barrier" => Self::Barrier,
            b"registers_acquire" => Self::Acquire,
            b"meet" => Self::Meet,
            b"command_issued" => Self::Issued,
            b"command_ended" => Self::Ended,
            _ => Self::Other,
        }
    }
}

/// A call that is about to be made.
#[derive(Clone, Copy)]
pub struct CallStart {
    pub kind: CallKind,
    /// Its first argument.
    pub argument: u32,
    pub caller: Caller,
    /// When the call before returned, and when the plain C++ between the two had run.
    pub returned: u64,
    pub start: u64,
}

/// What a recorder may see of its core.
pub struct CoreView<'a> {
    /// The kernel's buffer test that last failed.
    pub tested: Option<Need>,
    pub outbox: &'a Outbox,
}

/// A call that returns sooner than this has not waited.
const SHORTEST_WAIT: u64 = 40;
/// Places beyond these are counted together.
const MAX_LINES: usize = 1024;

/// The call that a kernel is in.
#[derive(Clone, Copy, Debug)]
struct Open {
    kind: CallKind,
    /// Of its time, if it waits.
    cause: Cause,
    start: u64,
    stack: Stack,
    /// The transfers that it is the barrier for.
    transfers: u64,
    /// The handler has returned, and is over once this call has too.
    last: bool,
}

/// The reads, or the writes, that no barrier has covered.
#[derive(Clone, Copy, Debug, Default)]
struct Sent {
    transfers: u64,
    /// The bytes to and from DRAM, less those to and from cores.
    lead: i64,
    /// Which those of the barrier before had more of.
    was_dram: bool,
}

#[derive(Debug, Default)]
pub struct KernelRecorder {
    core: u32,
    kernel: u8,
    traced: bool,
    /// The last command that it took; 0 is the kernel of a plain launch.
    sequence: Option<u32>,
    /// When its handler began, if it is in one.
    body: Option<u64>,
    /// The command that it has yet to report.
    unreported: Option<u32>,
    open: Option<Open>,
    /// The latest wait, which the next may prolong.
    wait: Option<Span>,
    sent: [Sent; 2],
    /// Transfers that the fabric has yet to time.
    flights: VecDeque<Span>,
    /// For compute: the buffer in which the packer last got room and when, and where it was asked.
    room: (u32, u64),
    reserves: HashMap<u32, Stack>,
    pub shares: Shares,
    pub dram_bytes: u64,
    lines: HashMap<(Cause, Stack), Cost>,
    /// Only a launch with no modelled time has one, and that keeps no lines.
    pub meter: Option<Meter>,
}

impl KernelRecorder {
    pub fn new(core: u32, kernel: u8, record: RecordOptions) -> Self {
        let meter = record.wall_times.then(Meter::new);
        Self { core, kernel, traced: record.traced, meter, ..Self::default() }
    }

    /// Charges the wall time since the meter's last reading to the last command that it took.
    pub fn lap(&mut self) {
        if let Some(meter) = &mut self.meter {
            meter.lap(self.sequence.unwrap_or(0));
        }
    }

    fn span(&self, start: u64, end: u64, kind: SpanKind) -> Span {
        Span { core: self.core, kernel: Kernel::from_number(self.kernel.into()), start, end, kind }
    }

    /// Gives the start and end of a handler, if one is now over.
    pub fn see(
        &mut self,
        core: &CoreView<'_>,
        call: CallStart,
        active: bool,
        spans: &mut Vec<Span>,
    ) -> Option<(u64, u64)> {
        let CallStart { kind, caller, returned, start, .. } = call;
        let last = self.close_call(core, returned, spans);
        let mut over = if last { self.close_body(returned, spans) } else { None };
        let (sequence, left) = caller.command();
        if self.body.is_none() && self.sequence != Some(sequence) {
            self.lap();
            (self.sequence, self.body) = (Some(sequence), active.then_some(returned));
        }
        if self.body.is_some() {
            let stack = if self.traced { caller.stack() } else { Stack::default() };
            self.charge(Cause::Work, stack, Cost { cycles: start - returned, ..Cost::default() });
            // After a handler, the runtime sends its result and waits for its writes or the packer.
            let last = left && matches!(kind, CallKind::Barrier | CallKind::Meet);
            if left && !last && kind != CallKind::Send {
                over = self.close_body(start, spans);
            } else {
                let (cause, transfers) = self.cause(core, call, stack);
                self.open = Some(Open { kind, cause, start, stack, transfers, last });
            }
        }
        if kind == CallKind::Increment
            && self.body.is_none()
            && let Some(sequence) = self.unreported.take()
        {
            spans.push(self.span(start, start, SpanKind::Report { sequence }));
        }
        over
    }

    /// What a call waits for if it waits, and for how many transfers.
    fn cause(&mut self, core: &CoreView<'_>, call: CallStart, stack: Stack) -> (Cause, u64) {
        let (kernel, cb) = (usize::from(self.kernel), call.argument);
        let cause = match (call.kind, core.tested) {
            (CallKind::Room, _) if kernel == COMPUTE => {
                // The packer waits alone; math feels it at a later call.
                if self.traced && self.reserves.len() < MAX_LINES {
                    self.reserves.insert(cb, stack);
                }
                Cause::Room { cb }
            }
            (CallKind::Room, _) => Cause::Room { cb },
            (CallKind::Pages, _) => Cause::Pages { cb },
            (CallKind::Rest | CallKind::Poll, Some(Need::Pages { cb, .. })) => Cause::Pages { cb },
            (CallKind::Rest | CallKind::Poll, Some(Need::Room { cb, .. })) => Cause::Room { cb },
            (CallKind::Rest | CallKind::Poll | CallKind::Semaphore, _) => Cause::Signal,
            (CallKind::Barrier, _) => {
                let write = call.argument as usize != READS;
                let sent = &mut self.sent[usize::from(write)];
                let dram = if sent.transfers == 0 { sent.was_dram } else { sent.lead > 0 };
                let covered = mem::replace(sent, Sent { was_dram: dram, ..Sent::default() });
                return (traffic(dram, write), covered.transfers);
            }
            _ => Cause::Work,
        };
        (cause, 0)
    }

    /// Says whether it was the handler's last.
    fn close_call(&mut self, core: &CoreView<'_>, end: u64, spans: &mut Vec<Span>) -> bool {
        let Some(Open { kind, cause, start, stack, transfers, last }) = self.open.take() else {
            return false;
        };
        let cycles = end.saturating_sub(start);
        let plain = |cycles| Cost { cycles, ..Cost::default() };
        match kind {
            CallKind::Send | CallKind::Increment => {
                let sent =
                    core.outbox.transfers.last().filter(|it| it.access.site.kernel == self.kernel);
                let cause = sent.map_or(Cause::Work, |transfer| self.send(transfer));
                self.charge(cause, stack, plain(cycles));
            }
            CallKind::Acquire | CallKind::Meet => {
                let (cb, ready) = self.room;
                let waited = ready.saturating_sub(start).min(cycles);
                let reserve = self.reserves.get(&cb).copied().unwrap_or(stack);
                self.waited(Cause::Room { cb }, reserve, (start, waited), 0, spans);
                self.charge(Cause::Work, stack, plain(cycles - waited));
            }
            _ if cause == Cause::Work || cycles < SHORTEST_WAIT && kind != CallKind::Rest => {
                self.charge(Cause::Work, stack, plain(cycles));
            }
            _ => self.waited(cause, stack, (start, cycles), transfers, spans),
        }
        last
    }

    fn send(&mut self, &Transfer { access, noc, bytes, kind }: &Transfer) -> Cause {
        let (route, dram, write) = match kind {
            TransferKind::ReadDram(from) => (Route::ReadDram { bank: from.bank }, true, false),
            TransferKind::WriteDram { to, .. } => (Route::WriteDram { bank: to.bank }, true, true),
            TransferKind::ReadCore { core, .. } => (Route::ReadCore { core }, false, false),
            TransferKind::ToCore { core, atomic: true, .. } => {
                (Route::Increment { core }, false, true)
            }
            TransferKind::ToCore { core, .. } => (Route::WriteCore { core }, false, true),
            TransferKind::Multicast { to, .. } => {
                let [columns, rows] = to.size();
                (Route::Multicast { columns, rows }, false, true)
            }
        };
        let sent = &mut self.sent[usize::from(write)];
        sent.transfers += 1;
        sent.lead += if dram { i64::from(bytes) } else { -i64::from(bytes) };
        self.dram_bytes += if dram { bytes.into() } else { 0 };
        if dram && let Some(meter) = &mut self.meter {
            meter.transfer(self.sequence.unwrap_or(0), bytes.into(), write);
        }
        if self.traced {
            let event = SpanKind::Transfer { route, bytes, noc };
            self.flights.push_back(self.span(access.time, access.time, event));
        }
        traffic(dram, write)
    }

    /// A kernel's transfers are timed in the order of their issue; the runtime's are not recorded.
    pub fn landed(&mut self, issued: u64, end: u64) -> Option<Span> {
        self.flights.front().filter(|transfer| transfer.start == issued)?;
        self.flights.pop_front().map(|transfer| Span { end, ..transfer })
    }

    pub fn got_room(&mut self, cb: u32, time: u64) {
        if time > self.room.1 {
            self.room = (cb, time);
        }
    }

    fn waited(
        &mut self,
        cause: Cause,
        stack: Stack,
        (start, cycles): (u64, u64),
        transfers: u64,
        spans: &mut Vec<Span>,
    ) {
        self.charge(cause, stack, Cost { cycles, waits: 1, transfers });
        // One of the runtime's waits is a loop of tests and parks.
        match &mut self.wait {
            _ if !self.traced || cycles == 0 => {}
            Some(Span { end, kind: SpanKind::Wait { cause: same, .. }, .. })
                if *same == cause && start <= *end =>
            {
                *end = start + cycles;
            }
            _ => {
                let wait = self.span(start, start + cycles, SpanKind::Wait { cause, site: stack });
                spans.extend(self.wait.replace(wait));
            }
        }
    }

    fn charge(&mut self, cause: Cause, stack: Stack, cost: Cost) {
        match cause {
            Cause::Work => self.shares.work += cost.cycles,
            Cause::Dram { .. } => self.shares.dram += cost.cycles,
            Cause::Noc { .. } => self.shares.noc += cost.cycles,
            Cause::Signal => self.shares.signal += cost.cycles,
            Cause::Pages { .. } | Cause::Room { .. } => {}
        }
        if self.traced && self.meter.is_none() && cost.cycles > 0 {
            let room = self.lines.len() < MAX_LINES || self.lines.contains_key(&(cause, stack));
            let stack = if room { stack } else { Stack::default() };
            *self.lines.entry((cause, stack)).or_default() += cost;
        }
    }

    fn close_body(&mut self, end: u64, spans: &mut Vec<Span>) -> Option<(u64, u64)> {
        let (start, sequence) = (self.body.take()?, self.sequence?);
        if self.traced {
            spans.extend(self.wait.take());
            spans.push(self.span(start, end, SpanKind::Body { sequence }));
            self.unreported = Some(sequence);
        }
        Some((start, end))
    }

    /// The launch is over at `end`, whatever the kernel was doing.
    pub fn close(
        &mut self,
        core: &CoreView<'_>,
        end: u64,
        spans: &mut Vec<Span>,
    ) -> Option<(u64, u64)> {
        self.close_call(core, end, spans);
        self.close_body(end, spans)
    }

    pub fn take_lines(&mut self) -> impl Iterator<Item = LineCost> {
        let (core, kernel) = (self.core, Kernel::from_number(self.kernel.into()));
        self.lines.drain().map(move |((cause, site), cost)| LineCost {
            core,
            resident: frame_parts(site[0]).0,
            kernel,
            cause,
            site,
            cost,
        })
    }
}

fn traffic(dram: bool, write: bool) -> Cause {
    if dram { Cause::Dram { write } } else { Cause::Noc { write } }
}
