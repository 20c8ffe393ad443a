//! What a recorder keeps of a kernel's handlers: a step for each call, with what it depended on.

use std::ops::Range;

use super::transfer::TransferKind;
use crate::protocol::recording::{Cause, Stack};

/// The number of compute's packer, which has a clock and so a track of its own, after the kernels'.
pub const PACKER_TRACK: u8 = 3;

/// A call in the source, and the innermost zone around it or 0.
pub type Place = (Stack, u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// However fast its unit were, its operands would take `unpacking` cycles.
    Work { unpacking: u32 },
    /// The way of a command to a kernel, which begins its handler at the step's end.
    Begin { sequence: u32 },
    /// It issues the transfer with this index.
    Send { transfer: u32 },
    /// A barrier of this kind, for so many transfers.
    Barrier { kind: u8, noc: u8, transfers: u32 },
    /// It needs what another track of its core had done by `time`.
    After { track: u8, time: u64 },
    /// It needs the last store to a word of L1 or, with no address, the one that woke it.
    Signal { address: Option<u32> },
    /// The dispatcher begins to send a command.
    Issue { sequence: u32 },
    /// The dispatcher has seen the last report of a command.
    Retire { sequence: u32 },
}

impl Action {
    pub const PLAIN: Self = Self::Work { unpacking: 0 };

    /// The kernel's own work or transfers, and no wait for another's.
    pub fn is_own(self) -> bool {
        matches!(self, Self::Work { .. } | Self::Send { .. } | Self::Barrier { .. })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub start: u64,
    pub end: u64,
    /// An index into its track's places.
    pub place: u32,
    pub cause: Cause,
    pub action: Action,
}

impl Step {
    pub fn cycles(&self) -> u64 {
        self.end - self.start
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SentTransfer {
    pub kind: TransferKind,
    pub bytes: u32,
    pub noc: u8,
    /// The command that it is part of.
    pub sequence: u32,
    /// For DRAM, its tensor's address and size.
    pub tensor: (u32, u64),
}

/// A store to a core's L1 that a kernel may be waiting for.
#[derive(Clone, Debug)]
pub struct Store {
    pub time: u64,
    pub bytes: Range<u32>,
    pub core: u32,
    pub kernel: u8,
    /// When it was issued, if it came over a NoC.
    pub sent: Option<u64>,
}

/// The steps of a kernel, a packer or the dispatcher, in the order of their times.
#[derive(Debug, Default)]
pub struct Track {
    pub steps: Vec<Step>,
    pub transfers: Vec<SentTransfer>,
    pub places: Vec<Place>,
}

impl Track {
    /// Adds a step, which is cut so that it does not overlap the last. More of the same work
    /// prolongs that.
    pub fn push(&mut self, mut step: Step) {
        if let Some(last) = self.steps.last_mut() {
            let same = (last.end, last.place, last.cause) == (step.start, step.place, step.cause);
            if let (Action::Work { unpacking }, Action::Work { unpacking: more }) =
                (&mut last.action, step.action)
                && same
            {
                (*unpacking, last.end) = (unpacking.saturating_add(more), step.end.max(last.end));
                return;
            }
            step.start = step.start.max(last.end);
        }
        step.end = step.end.max(step.start);
        if step.end > step.start || !matches!(step.action, Action::Work { .. }) {
            self.steps.push(step);
        }
    }

    /// When its last step ended.
    pub fn end(&self) -> Option<u64> {
        self.steps.last().map(|step| step.end)
    }
}
