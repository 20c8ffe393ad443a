//! One of a core's three kernels: its clock, and what it waits for.

use std::ops::Range;

use super::{
    buffer::{Buffer, Need},
    pending::PendingTransfers,
    transfer::Traffic,
};
use crate::{
    machine::timing::NEVER,
    native::{Frames, LinkedImage},
    protocol::State,
};

/// The index of compute among a core's kernels: reader, compute and writer.
pub const COMPUTE: usize = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    /// It can run. If `ordered`, its next step is one that others can see, and must not be taken
    /// before they have caught up.
    Ready {
        ordered: bool,
    },
    /// In the runtime's `park`, or with `timer` its `sleep`.
    Parked {
        until: u64,
        timer: bool,
        watch: Watch,
    },
    /// In a loop that changes nothing, polling an L1 address or else a buffer.
    Spinning {
        address: Option<u32>,
    },
    Semaphore {
        address: u32,
        value: u32,
        at_least: bool,
    },
    Buffer(Need),
    /// At a barrier, until the fabric has timed its transfers.
    Barrier {
        kind: usize,
        noc: usize,
    },
    /// Compute, until the packer has caught up.
    Packer,
    /// Or there never was a kernel.
    #[default]
    Returned,
}

/// What a parked kernel's condition depends on: `km::target::Watch`. With no bytes, that is the
/// buffer that it has just tested. Either way it also looks at one flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watch {
    pub first: u32,
    pub bytes: u32,
    pub flag: u32,
}

impl Watch {
    pub const ALL: Self = Self { first: 0, bytes: u32::MAX, flag: 0 };

    fn sees(self, changed: &Range<u32>) -> bool {
        let meets =
            |first: u32, bytes| first < changed.end && changed.start < first.saturating_add(bytes);
        meets(self.first, self.bytes) || meets(self.flag, 4)
    }
}

/// Progress towards proving that a kernel's loop changes nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spin {
    /// Polls in a row with nothing else between them, and the two marks below. Any call that
    /// changes something clears them all.
    pub polls: u64,
    /// A hash of its registers and stack at one of them.
    pub state: u64,
    /// The address of that poll, and of its last load.
    pub polled: u32,
    pub loaded: Option<u32>,
    /// The NoC address that it last read, and whether it has since `state` was taken.
    pub source: u64,
    pub is_remote: bool,
    /// [`World::changes`](super::World::changes) when `state` was taken.
    pub changes: u64,
    /// The same for the last time that a loop with a read came round to `state`.
    pub futile: Option<u64>,
}

impl Spin {
    pub const SINCE_REFUEL: u64 = 1 << 63;
    pub const SINCE_RESUME: u64 = 1 << 62;
    pub const MARKS: u64 = Self::SINCE_REFUEL | Self::SINCE_RESUME;
}

/// Where the stores of one line of a kernel have been going.
#[derive(Debug)]
pub struct StoreRun {
    pub frames: Frames,
    /// These bytes have been found to be the kernel's own.
    pub page: Range<u32>,
    pub last: u32,
    /// It has stored there more than once.
    pub is_loop: bool,
}

/// What every call uses comes first.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub struct Processor {
    pub status: Status,
    /// For compute, the unpacker's.
    pub clock: u64,
    /// It knows what the core's other kernels did up to this time.
    pub heard: u64,
    pub spin: Spin,
    /// What it may be polling has changed since it last parked.
    pub notified: bool,
    /// It was parked or spinning, and its call has yet to notice that it is not.
    pub woken: bool,
    /// The buffer test that last failed, if it has not parked since.
    pub tested: Option<Need>,
    pub argument_count: u32,
    /// It has written to its own core over the NoC.
    pub sent_to_itself: bool,
    /// Since it last pushed, or asked where a buffer is.
    pub stores: Vec<StoreRun>,
    /// Hashes of its registers and stack at its last refuels.
    pub refuels: Vec<u64>,
    pub pending: PendingTransfers,
    pub traffic: Traffic,
    pub private: PrivateRam,
    /// Where it first gave up.
    pub gave_up: Option<Box<State>>,
    /// What it has printed since the last line ended.
    pub line: Vec<u8>,
}

impl Processor {
    /// Lets it try again, no earlier than `time`.
    pub fn wake(&mut self, time: u64) {
        self.woken = matches!(self.status, Status::Parked { .. } | Status::Spinning { .. });
        self.status = Status::Ready { ordered: false };
        self.clock = self.clock.max(time);
    }

    /// These bytes of its core's L1 changed at `time`.
    pub fn l1_changed(&mut self, time: u64, changed: &Range<u32>) {
        match self.status {
            Status::Parked { watch, .. } if !watch.sees(changed) => {}
            Status::Semaphore { address, .. }
                if changed.end <= address || address + 4 <= changed.start => {}
            Status::Parked { .. } | Status::Spinning { .. } | Status::Semaphore { .. } => {
                self.wake(time);
            }
            _ => self.notified = true,
        }
    }

    /// Pages of a buffer were pushed or popped. They carry their own times.
    #[inline(always)]
    pub fn buffer_changed(&mut self, changed: &Buffer) {
        if self.tested.is_some() || matches!(self.status, Status::Buffer(_)) {
            self.look_at(changed);
        }
    }

    #[inline(never)]
    fn look_at(&mut self, changed: &Buffer) {
        let is_met = |need @ (Need::Pages { cb, .. } | Need::Room { cb, .. }): Need| {
            cb == changed.spec.index && changed.met(need).is_some()
        };
        match (self.status, self.tested) {
            (Status::Buffer(need), _)
            | (Status::Parked { watch: Watch { bytes: 0, .. }, .. }, Some(need)) => {
                if is_met(need) {
                    self.wake(0);
                }
            }
            (Status::Parked { .. } | Status::Spinning { .. }, Some(_)) => self.wake(0),
            (_, tested) => self.notified |= tested.is_some(),
        }
    }

    /// When it next has something to do by itself.
    pub fn next(&self) -> u64 {
        match self.status {
            Status::Ready { .. } => self.clock,
            Status::Parked { until, timer: true, .. } => until,
            _ => NEVER,
        }
    }

    /// When it stops being parked, if nothing wakes it.
    pub fn limit(&self) -> u64 {
        if let Status::Parked { until, .. } = self.status { until } else { NEVER }
    }
}

/// Native frames are larger than a card's: pointers have 64 bits, and the hooks spill registers.
const SLACK_BYTES: usize = 1 << 10;

pub fn ram_bytes(kernel: usize) -> usize {
    if kernel == COMPUTE { 4 << 10 } else { 8 << 10 }
}

/// What a kernel's globals take of its processor's own RAM, which also holds its stack.
#[derive(Clone, Debug, Default)]
pub struct PrivateRam {
    pub globals: usize,
    /// The size and name of the largest, if together they do not fit.
    pub largest: Option<(usize, String)>,
}

impl PrivateRam {
    pub fn new(image: &LinkedImage, kernel: usize) -> Self {
        let (image, globals) = (image.facts(), image.facts().global_bytes);
        let largest = || (image.largest_global_bytes, image.largest_global.clone());
        Self { globals, largest: (globals > ram_bytes(kernel)).then(largest) }
    }

    /// The depth of stack at which the kernel must call the worker.
    pub fn stack_bytes(&self, kernel: usize) -> usize {
        let globals = if self.largest.is_some() { 0 } else { self.globals };
        ram_bytes(kernel) + SLACK_BYTES - globals
    }
}
