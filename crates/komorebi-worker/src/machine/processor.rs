//! One of a core's three kernels: its clock, and what it waits for.

use super::{
    NEVER,
    checks::{Private, Unfinished},
    noc::Traffic,
};
use crate::protocol::State;

/// A question about a circular buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Pages { cb: u32, pages: u32 },
    Room { cb: u32, pages: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    Returned,
}

/// Progress towards proving that a kernel's loop changes nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spin {
    /// Polls in a row with nothing else between them.
    pub polls: u64,
    /// A hash of its registers and stack at one of them.
    pub state: u64,
}

#[derive(Debug)]
pub struct Processor {
    pub status: Status,
    /// For compute, the unpacker's.
    pub clock: u64,
    /// What it may be polling has changed since it last parked.
    pub stirred: bool,
    /// It was parked or spinning, and its call has yet to notice that it is not.
    pub woken: bool,
    /// The buffer test that last failed, if it has not parked since.
    pub tested: Option<Need>,
    pub spin: Spin,
    pub argument_count: u32,
    pub traffic: Traffic,
    pub unfinished: Unfinished,
    pub private: Private,
    /// Where it first gave up.
    pub gave_up: Option<State>,
    /// What it has printed since the last line ended.
    pub line: Vec<u8>,
}

impl Processor {
    pub fn absent() -> Self {
        Self {
            status: Status::Returned,
            clock: 0,
            stirred: false,
            woken: false,
            tested: None,
            spin: Spin::default(),
            argument_count: 0,
            traffic: Traffic::default(),
            unfinished: Unfinished::default(),
            private: Private::default(),
            gave_up: None,
            line: Vec::new(),
        }
    }

    /// Lets it try again, no earlier than `time`.
    pub fn wake(&mut self, time: u64) {
        self.woken = matches!(self.status, Status::Parked { .. } | Status::Spinning { .. });
        self.status = Status::Ready { ordered: false };
        self.clock = self.clock.max(time);
    }

    /// Its core's L1 changed at `time`.
    pub fn l1_changed(&mut self, time: u64) {
        match self.status {
            Status::Parked { .. } | Status::Spinning { .. } | Status::Semaphore { .. } => {
                self.wake(time);
            }
            _ => self.stirred = true,
        }
    }

    /// Pages of a buffer were pushed or popped. They carry their own times.
    pub fn buffer_changed(&mut self, changed: u32) {
        match self.status {
            Status::Buffer(Need::Pages { cb, .. } | Need::Room { cb, .. }) if cb == changed => {
                self.wake(0);
            }
            Status::Parked { .. } | Status::Spinning { .. } if self.tested.is_some() => {
                self.wake(0)
            }
            _ => self.stirred |= self.tested.is_some(),
        }
    }

    /// When it next has something to do by itself.
    pub fn next(&self) -> u64 {
        match self.status {
            Status::Ready { .. } => self.clock,
            Status::Parked { until, timer: true } => until,
            _ => NEVER,
        }
    }

    /// When it stops being parked, if nothing wakes it.
    pub fn limit(&self) -> u64 {
        if let Status::Parked { until, .. } = self.status { until } else { NEVER }
    }
}
