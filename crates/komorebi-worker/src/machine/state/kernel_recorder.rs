//! The record of one kernel: every cycle of its handlers is in a step, with a cause and a line.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    hash::{DefaultHasher, Hash, Hasher},
    mem,
};

use komorebi_faults::Kernel;

use super::{
    access::READS,
    buffer::{Buffer, INDICES, Need},
    dram::Dram,
    meter::Meter,
    packer::PackerTask,
    processor::COMPUTE,
    steps::{Action, PACKER_TRACK, Place, SentTransfer, Step, Track},
    transfer::{Outbox, Transfer, TransferKind},
};
use crate::{
    machine::timing,
    native::Caller,
    protocol::recording::{Cause, RecordOptions, Route, Span, SpanKind, Stack, Unit},
};

/// The kinds of call that a recorder tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    Other,
    Now,
    /// Plain C++ has run for long.
    Refuel,
    /// Until something changes.
    Rest,
    Poll,
    Semaphore,
    Pages,
    Room,
    Push,
    Pop,
    Send,
    Increment,
    Barrier,
    /// Math may wait for the packer here.
    Acquire,
    Meet,
    Pack,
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
            b"push_back" => Self::Push,
            b"pop_front" => Self::Pop,
            b"noc_read" | b"noc_write" | b"noc_write_word" | b"noc_multicast" => Self::Send,
            b"charge_bank" => Self::Send,
            b"noc_increment" => Self::Increment,
            b"noc_barrier" => Self::Barrier,
            b"registers_acquire" => Self::Acquire,
            b"meet" => Self::Meet,
            b"pack_tile" | b"pack_rows" => Self::Pack,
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
    /// Its first two.
    pub arguments: [u32; 2],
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
    pub buffers: &'a [Buffer],
    pub dram: &'a Dram,
    /// For compute: what its last call gave the matrix unit, the SFPU and the unpacker to do, and
    /// when the packer gave back the registers that math has.
    pub used: [u64; 3],
    pub released: u64,
}

/// What the recorders of a core's kernels share.
#[derive(Debug)]
pub struct CoreFacts {
    /// Commands are in flight, or the launch has none.
    pub active: bool,
    /// For each buffer, the tracks that last pushed and popped.
    pub ends: [[u8; 2]; INDICES],
    /// The words of L1 to which another kernel has stored something short.
    pub signal_words: HashSet<u32>,
    /// When the packer ended its last task.
    pub packer_end: u64,
    /// For how long each [`Unit`] has been busy.
    pub units: [u64; 4],
}

/// A call that returns sooner than this has not waited.
pub const SHORTEST_WAIT: u64 = 40;
/// Places beyond these are counted together, and zones beyond these have no name.
const MAX_PLACES: usize = 1024;
/// Of a zone's name.
const MAX_NAME_BYTES: usize = 256;

/// The call that a kernel is in.
#[derive(Clone, Copy, Debug)]
struct Open {
    kind: CallKind,
    arguments: [u32; 2],
    /// Of its time, if it waits.
    cause: Cause,
    start: u64,
    place: Place,
    /// The transfers that it is the barrier for.
    transfers: u32,
    /// The handler has returned, and is over once this call has too.
    last: bool,
}

/// The reads, or the writes, that no barrier has covered.
#[derive(Clone, Copy, Debug, Default)]
struct Sent {
    transfers: u32,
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
    /// By NoC.
    sent: [[Sent; 2]; 2],
    /// Where plain C++ last ran out of fuel, if it has made no other call since.
    looping: Option<Place>,
    /// Transfers that the fabric has yet to time.
    flights: VecDeque<Span>,
    /// For compute: the buffer in which the packer last got room and when, where it was asked for
    /// room in each, and where it was last asked to pack.
    room: (u32, u64),
    reserves: HashMap<u32, Place>,
    packs: Place,
    /// The zones that it is in, with their starts, and the names of all that it has been in.
    zones: Vec<(u64, u64)>,
    pub zone_names: HashMap<u64, String>,
    pub track: Track,
    place_numbers: HashMap<Place, u32>,
    /// Only a launch with no modelled time has one, and that keeps no steps.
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

    /// When its handler began.
    pub fn began(&self) -> u64 {
        self.body.unwrap_or(0)
    }

    fn span(&self, start: u64, end: u64, kind: SpanKind) -> Span {
        Span { core: self.core, kernel: Kernel::from_number(self.kernel.into()), start, end, kind }
    }

    fn number(&mut self, place: Place) -> u32 {
        let places = &mut self.track.places;
        if !self.traced {
            return 0;
        }
        let room = places.len() < MAX_PLACES || self.place_numbers.contains_key(&place);
        let place = if room { place } else { Place::default() };
        *self.place_numbers.entry(place).or_insert_with(|| {
            places.push(place);
            places.len() as u32 - 1
        })
    }

    fn step(&mut self, [start, end]: [u64; 2], place: Place, cause: Cause, action: Action) {
        if self.meter.is_none() && (end > start || action != Action::PLAIN) {
            let place = self.number(place);
            self.track.push(Step { start, end, place, cause, action });
        }
    }

    pub fn see(
        &mut self,
        core: &CoreView<'_>,
        call: CallStart,
        facts: &mut CoreFacts,
        spans: &mut Vec<Span>,
    ) {
        let CallStart { kind, arguments, caller, mut returned, start } = call;
        if self.close_call(core, returned, facts, spans) {
            self.close_body(returned, spans);
        }
        let (sequence, left) = caller.command();
        if self.body.is_none() && self.sequence != Some(sequence) {
            self.lap();
            if sequence != 0 {
                // Taking the command is part of its dispatch.
                returned = returned.max(start.saturating_sub(caller.spent_in_handler()));
            }
            (self.sequence, self.body) = (Some(sequence), facts.active.then_some(returned));
            if facts.active {
                self.step([0, returned], Place::default(), Cause::Work, Action::Begin { sequence });
            }
        }
        if self.body.is_some() {
            let stack = if self.traced { caller.stack() } else { Stack::default() };
            let place = (stack, self.zones.last().map_or(0, |&(zone, _)| zone));
            // Plain C++ counts at the call that follows it, but for the end of a long loop.
            let looping =
                mem::replace(&mut self.looping, (kind == CallKind::Refuel).then_some(place));
            let plain = looping.filter(|_| kind != CallKind::Refuel).unwrap_or(place);
            self.step([returned, start], plain, Cause::Work, Action::PLAIN);
            // After a handler, the runtime sends its result and waits for its writes or the packer.
            let last = left && matches!(kind, CallKind::Barrier | CallKind::Meet);
            if left && !last && kind != CallKind::Send {
                self.close_body(start, spans);
            } else {
                let (cause, transfers) = self.cause(core, call, place, facts);
                self.open = Some(Open { kind, arguments, cause, start, place, transfers, last });
            }
        }
        if kind == CallKind::Increment
            && self.body.is_none()
            && let Some(sequence) = self.unreported.take()
        {
            spans.push(self.span(start, start, SpanKind::Report { sequence }));
        }
    }

    /// What a call waits for if it waits, and for how many transfers.
    fn cause(
        &mut self,
        core: &CoreView<'_>,
        call: CallStart,
        place: Place,
        facts: &mut CoreFacts,
    ) -> (Cause, u32) {
        let (computes, cb) = (usize::from(self.kernel) == COMPUTE, call.arguments[0]);
        let [pusher, popper] = &mut facts.ends[cb as usize % INDICES];
        match call.kind {
            CallKind::Push => *pusher = if computes { PACKER_TRACK } else { self.kernel },
            CallKind::Pop => *popper = self.kernel,
            CallKind::Pack => self.packs = place,
            // The packer waits alone; math feels it at a later call.
            CallKind::Room if computes && self.traced => {
                self.reserves.insert(cb % INDICES as u32, place);
            }
            _ => {}
        }
        let cause = match (call.kind, core.tested) {
            (CallKind::Room, _) => Cause::Room { cb },
            (CallKind::Pages, _) => Cause::Pages { cb },
            (CallKind::Rest | CallKind::Poll, Some(Need::Pages { cb, .. })) => Cause::Pages { cb },
            (CallKind::Rest | CallKind::Poll, Some(Need::Room { cb, .. })) => Cause::Room { cb },
            (CallKind::Rest | CallKind::Poll | CallKind::Semaphore, _) => Cause::Signal,
            (CallKind::Barrier, _) => {
                let write = call.arguments[0] as usize != READS;
                let sent = &mut self.sent[call.arguments[1] as usize & 1][usize::from(write)];
                let dram = if sent.transfers == 0 { sent.was_dram } else { sent.lead > 0 };
                let covered = mem::replace(sent, Sent { was_dram: dram, ..Sent::default() });
                return (traffic(dram, write), covered.transfers);
            }
            _ => Cause::Work,
        };
        (cause, 0)
    }

    /// Says whether it was the handler's last.
    fn close_call(
        &mut self,
        core: &CoreView<'_>,
        end: u64,
        facts: &mut CoreFacts,
        spans: &mut Vec<Span>,
    ) -> bool {
        let Some(open) = self.open.take() else { return false };
        let Open { kind, arguments: [first, second], cause, start, mut place, .. } = open;
        let (cycles, packing) = (end.saturating_sub(start), Cause::Unit { unit: Unit::Packer });
        let after_buffer = |need, side: usize| {
            let buffer = core.buffers.iter().find(|buffer| buffer.spec.index == first);
            let track = facts.ends[first as usize % INDICES][side];
            let latency = if track == PACKER_TRACK { timing::PACK_LATENCY } else { 0 };
            let time = buffer.and_then(|buffer| buffer.met(need)).filter(|&time| time <= end);
            time.map_or(Action::PLAIN, |it| Action::After {
                track,
                time: it.saturating_sub(latency),
            })
        };
        let computes = usize::from(self.kernel) == COMPUTE;
        let (cause, action) = match kind {
            CallKind::Send | CallKind::Increment => {
                let sent =
                    core.outbox.transfers.last().filter(|it| it.access.site.kernel == self.kernel);
                sent.map_or((Cause::Work, Action::PLAIN), |sent| self.send(sent, core.dram))
            }
            CallKind::Barrier => {
                let (kind, noc) = (first as u8 & 3, second as u8 & 1);
                (cause, Action::Barrier { kind, noc, transfers: open.transfers })
            }
            CallKind::Acquire | CallKind::Meet => {
                let time = if kind == CallKind::Meet { facts.packer_end } else { core.released };
                let (cb, ready) = self.room;
                let lacked_room = ready > start + cycles / 2;
                if lacked_room {
                    place = self.reserves.get(&cb).copied().unwrap_or(place);
                }
                let cause = if lacked_room { Cause::Room { cb } } else { packing };
                (cause, Action::After { track: PACKER_TRACK, time })
            }
            CallKind::Pages => match after_buffer(Need::Pages { cb: first, pages: second }, 0) {
                own @ Action::After { track: PACKER_TRACK, .. } if computes => (packing, own),
                action => (cause, action),
            },
            CallKind::Room if !computes => {
                (cause, after_buffer(Need::Room { cb: first, pages: second }, 1))
            }
            CallKind::Rest if cycles > 0 => (cause, Action::Signal { address: None }),
            CallKind::Poll | CallKind::Semaphore
                if cycles >= SHORTEST_WAIT || facts.signal_words.contains(&first) =>
            {
                (cause, Action::Signal { address: (first != 0).then_some(first) })
            }
            _ => operation(core.used),
        };
        facts.units.iter_mut().zip(core.used).for_each(|(unit, cycles)| *unit += cycles);
        let waited = match action {
            Action::Work { .. } | Action::Send { .. } => false,
            _ => cycles >= SHORTEST_WAIT || kind == CallKind::Rest,
        };
        let is_buffer = matches!(cause, Cause::Pages { .. } | Cause::Room { .. });
        let cause = if action == Action::PLAIN && is_buffer { Cause::Work } else { cause };
        self.step([start, end], place, cause, action);
        if waited && self.traced {
            self.waited(cause, place.0, [start, end], spans);
        }
        open.last
    }

    fn send(&mut self, transfer: &Transfer, memory: &Dram) -> (Cause, Action) {
        let &Transfer { access, noc, bytes, kind } = transfer;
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
        let (sent, sequence) =
            (&mut self.sent[usize::from(noc)][usize::from(write)], self.sequence.unwrap_or(0));
        sent.transfers = sent.transfers.saturating_add(1);
        sent.lead += if dram { i64::from(bytes) } else { -i64::from(bytes) };
        if self.traced {
            let event = SpanKind::Transfer { route, bytes, noc };
            self.flights.push_back(self.span(access.time, access.time, event));
        }
        let action = Action::Send { transfer: self.track.transfers.len() as u32 };
        match &mut self.meter {
            Some(meter) if dram => meter.transfer(sequence, bytes.into(), write),
            Some(_) => {}
            None => {
                let tensor = kind.in_dram().and_then(|(place, _)| memory.tensor(place.address));
                let tensor =
                    tensor.map_or((0, 0), |it| (it.address, u64::from(it.pages) * it.stride));
                self.track.transfers.push(SentTransfer { kind, bytes, noc, sequence, tensor });
            }
        }
        (traffic(dram, write), action)
    }

    /// A kernel's transfers are timed in the order of their issue; the runtime's are not recorded.
    pub fn landed(&mut self, issued: u64, end: u64) -> Option<Span> {
        self.flights.front().filter(|transfer| transfer.start == issued)?;
        self.flights.pop_front().map(|transfer| Span { end, ..transfer })
    }

    /// Compute's packer can do a task from `ready` on.
    pub fn got_room(&mut self, task: PackerTask, ready: u64) {
        if let PackerTask::Reserve { cb, .. } = task
            && ready > self.room.1
        {
            self.room = (cb, ready);
        }
    }

    /// The same, and gives the task's place if it is to be a step.
    pub fn packer_place(&mut self, task: PackerTask, ready: u64) -> Option<u32> {
        self.got_room(task, ready);
        let reserve = match task {
            PackerTask::Reserve { cb, .. } => self.reserves.get(&cb).copied(),
            _ => None,
        };
        let kept = self.body.is_some() && self.meter.is_none();
        kept.then(|| self.number(reserve.unwrap_or(self.packs)))
    }

    fn waited(&mut self, cause: Cause, site: Stack, [start, end]: [u64; 2], spans: &mut Vec<Span>) {
        // One of the runtime's waits is a loop of tests and parks.
        match &mut self.wait {
            Some(Span { end: until, kind: SpanKind::Wait { cause: same, .. }, .. })
                if *same == cause && start <= *until =>
            {
                *until = end;
            }
            _ => {
                let wait = self.span(start, end, SpanKind::Wait { cause, site });
                spans.extend(self.wait.replace(wait));
            }
        }
    }

    /// It enters the zone with a name or, with none, leaves the innermost.
    pub fn zone(&mut self, name: Option<&[u8]>, time: u64, spans: &mut Vec<Span>) {
        if !self.traced {
            return;
        }
        spans.extend(self.wait.take());
        let Some(name) = name else {
            let left = self.zones.pop().filter(|_| self.body.is_some());
            let span = |(zone, start)| self.span(start, time, SpanKind::Zone { zone });
            return spans.extend(left.map(span));
        };
        let (name, mut hasher) = (&name[..name.len().min(MAX_NAME_BYTES)], DefaultHasher::new());
        name.hash(&mut hasher);
        let zone = hasher.finish() | 1;
        if self.zone_names.len() < MAX_PLACES {
            self.zone_names.entry(zone).or_insert_with(|| String::from_utf8_lossy(name).into());
        }
        self.zones.push((zone, time));
    }

    fn close_body(&mut self, end: u64, spans: &mut Vec<Span>) {
        if let (Some(start), Some(sequence), true) = (self.body.take(), self.sequence, self.traced)
        {
            spans.extend(self.wait.take());
            spans.push(self.span(start, end, SpanKind::Body { sequence }));
            self.unreported = Some(sequence);
        }
    }

    /// The launch is over at `end`, whatever the kernel was doing.
    pub fn close(
        &mut self,
        core: &CoreView<'_>,
        end: u64,
        facts: &mut CoreFacts,
        spans: &mut Vec<Span>,
    ) {
        self.close_call(core, end, facts, spans);
        while self.zones.last().is_some_and(|&(_, start)| start >= self.began()) {
            self.zone(None, end, spans);
        }
        self.close_body(end, spans);
    }

    pub fn take_track(&mut self) -> Track {
        self.place_numbers.clear();
        mem::take(&mut self.track)
    }
}

/// The step of a call that waits for nothing, and has used compute's units for so long.
fn operation([matrix, sfpu, unpacker]: [u64; 3]) -> (Cause, Action) {
    let (unit, unpacking) = match () {
        () if sfpu > 0 => (Unit::Sfpu, 0),
        () if unpacker > matrix => (Unit::Unpacker, 0),
        () if matrix > 0 => (Unit::Matrix, unpacker as u32),
        () => return (Cause::Work, Action::PLAIN),
    };
    (Cause::Unit { unit }, Action::Work { unpacking })
}

fn traffic(dram: bool, write: bool) -> Cause {
    if dram { Cause::Dram { write } } else { Cause::Noc { write } }
}
