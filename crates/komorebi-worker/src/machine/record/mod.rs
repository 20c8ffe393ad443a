//! Records where time goes, for traces and comparisons.
//!
//! A recorder only looks. It is told of each call that a kernel begins, and takes the time since
//! the call before from the kernel's clock, so the model needs no words for it and no time changes.
//! Between rounds the [`Log`] gathers what the cores have seen.

mod lane;
mod log;

use lane::Lane;
pub use log::Log;

use super::{COMPUTE, Core, Execution, noc::Kind, packer::Order};
use crate::{native::Caller, protocol::recording::Span};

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
struct Begun {
    service: CallKind,
    /// Its first argument.
    argument: u32,
    caller: Caller,
    /// When the call before returned, and when the plain C++ between the two had run.
    returned: u64,
    start: u64,
}

/// One core's part of a recording.
#[derive(Debug)]
pub enum Recorder {
    Worker(Box<Worker>),
    Dispatcher(Box<Desk>),
}

#[derive(Debug)]
pub struct Worker {
    /// Commands are in flight, or the launch has none.
    active: bool,
    lanes: [Lane; 3],
    spans: Vec<Span>,
    /// The cycles in which any kernel was in a handler, and when the last of them was.
    inside: u64,
    inside_until: u64,
}

/// What the dispatcher does.
#[derive(Debug, Default)]
pub struct Desk {
    /// When it last read its clock, which is what it times commands by.
    now: u64,
    resting_since: Option<u64>,
    rested: u64,
    entries: Vec<Entry>,
}

/// A command was issued or has ended.
#[derive(Debug)]
struct Entry {
    sequence: u32,
    time: u64,
    /// For how long the dispatcher had rested by then.
    rested: u64,
    /// If it was issued, its header and its group.
    issued: Option<(u32, u32)>,
}

impl Desk {
    fn see(&mut self, core: &Core, call: Begun) {
        self.rested += self.resting_since.take().map_or(0, |it| call.returned.saturating_sub(it));
        let (sequence, time, rested) = (call.argument, self.now, self.rested);
        match call.service {
            CallKind::Now => self.now = call.start,
            CallKind::Rest => self.resting_since = Some(call.start),
            CallKind::Ended => self.entries.push(Entry { sequence, time, rested, issued: None }),
            CallKind::Issued => {
                // It has just sent the command, a `km_command_t`.
                let words = match core.outbox.last().map(|transfer| &transfer.kind) {
                    Some(Kind::ToCore { payload, .. } | Kind::Multicast { payload, .. }) => {
                        payload.bytes().as_chunks().0
                    }
                    _ => &[],
                };
                let word = |index: usize| words.get(index).copied().map_or(0, u32::from_le_bytes);
                let issued = Some((word(1), word(2)));
                self.entries.push(Entry { sequence, time, rested, issued });
            }
            _ => {}
        }
    }
}

impl Worker {
    fn see(&mut self, core: &Core, kernel: usize, call: Begun) {
        let body = self.lanes[kernel].see(core, call, self.active, &mut self.spans);
        self.cover(body);
    }

    /// A core's kernels begin a command together, so their bodies join up in the order of their ends.
    fn cover(&mut self, body: Option<(u64, u64)>) {
        if let Some((start, end)) = body {
            self.inside += end.saturating_sub(start.max(self.inside_until));
            self.inside_until = self.inside_until.max(end);
        }
    }
}

impl Execution<'_> {
    /// The kernel begins a call, after plain C++ that cost `spent`.
    #[inline(always)]
    pub fn begin_call(&mut self, service: CallKind, argument: u32, caller: Caller, spent: u64) {
        // A kernel may have overwritten its own count.
        let spent = spent.min(u32::MAX.into());
        if self.core.recorder.is_some() {
            self.record_call(service, argument, caller, spent);
        }
        self.core.spend(self.kernel, spent);
    }

    #[cold]
    #[inline(never)]
    fn record_call(&mut self, service: CallKind, argument: u32, caller: Caller, spent: u64) {
        let Some(mut recorder) = self.core.recorder.take() else { return };
        let [returned, start] = [0, spent].map(|spent| self.core.progress(self.kernel, spent));
        let call = Begun { service, argument, caller, returned, start };
        match &mut recorder {
            Recorder::Worker(worker) => worker.see(self.core, self.kernel, call),
            Recorder::Dispatcher(desk) => desk.see(self.core, call),
        }
        self.core.recorder = Some(recorder);
    }
}

impl Core {
    /// How far a kernel has come, once it has run `plain` more cycles of plain C++. Compute is not
    /// held up while its math processor still has work.
    fn progress(&self, kernel: usize, plain: u64) -> u64 {
        let clock = self.processors[kernel].clock + plain;
        let math = self.compute.math_clock + plain.saturating_sub(self.compute.slack);
        if kernel == COMPUTE { clock.max(math) } else { clock }
    }

    #[inline]
    fn recorded(&mut self) -> Option<&mut Worker> {
        match self.recorder.as_mut()? {
            Recorder::Worker(worker) => Some(worker),
            Recorder::Dispatcher(_) => None,
        }
    }

    /// The packer can carry out an order from `ready` on.
    #[inline]
    pub(super) fn record_order(&mut self, order: Order, ready: u64) {
        if let Order::Reserve { cb, .. } = order
            && let Some(worker) = self.recorded()
        {
            worker.lanes[COMPUTE].got_room(cb, ready);
        }
    }

    /// The fabric has timed the transfer that a kernel issued at `issued`.
    #[inline]
    pub(super) fn record_transfer(&mut self, kernel: usize, issued: u64, done: &[u64]) {
        if let Some(Worker { lanes, spans, .. }) = self.recorded() {
            spans.extend(lanes[kernel].landed(issued, done));
        }
    }
}
