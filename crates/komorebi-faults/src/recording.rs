//! What a target records of where a launch's time goes. Times are cycles since the launch.
//!
//! A site `S` is a place in a kernel. The emulator's worker records a stack of calls. The host turns
//! that into an index into a list of source lines, which is the default.

use std::{collections::BTreeMap, ops::AddAssign};

use crate::Kernel;
pub use crate::totals::{
    BATCH, Cause, Change, CoreUse, FEW_TRANSFERS, Shares, Spread, Totals, Unit,
};

/// What to record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RecordOptions {
    /// Lines, spans and every gain too, and not only [`Totals`].
    pub traced: bool,
    /// Waits, zones and transfers are dropped once there are this many spans.
    pub max_details: u64,
    /// And all others, once there are this many.
    pub max_spans: u64,
    /// The launch has no modelled time, so record [`WallCost`]s in place of lines.
    pub wall_times: bool,
}

/// A request that runs a recorded sequence. It tells the target how to find each command's step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SequenceStart {
    /// The host's number for the sequence.
    pub sequence: u32,
    /// The address of the mailbox's `origins` in the dispatcher's L1.
    pub origins: u32,
}

/// What the target spends wall time on. A `header` has only the bits of the program and the handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "each variant says what its fields are")]
pub enum Activity {
    /// The commands of one node of the sequence that a [`SequenceStart`] gave this number.
    Step { sequence: u32, node: u32, header: u32 },
    /// All other commands with this header.
    Command { header: u32 },
    /// Switches of program.
    Switch,
    /// The kernels of a plain launch.
    Launch,
    /// Whatever a load does while no command is in flight.
    Between,
}

/// What an [`Activity`] took on the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WallCost {
    /// How often it began.
    pub runs: u64,
    /// Its part of the wall time. No time is in two activities.
    pub nanoseconds: u64,
    /// Bytes of DRAM.
    pub read: u64,
    /// Likewise.
    pub written: u64,
}

impl AddAssign for WallCost {
    fn add_assign(&mut self, other: Self) {
        self.runs = self.runs.saturating_add(other.runs);
        self.nanoseconds = self.nanoseconds.saturating_add(other.nanoseconds);
        self.read = self.read.saturating_add(other.read);
        self.written = self.written.saturating_add(other.written);
    }
}

/// The far end of a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Route {
    ReadDram { bank: u32 },
    WriteDram { bank: u32 },
    ReadCore { core: u32 },
    WriteCore { core: u32 },
    Increment { core: u32 },
    Multicast { columns: u32, rows: u32 },
}

/// What happened in a [`Span`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant says what its fields are")]
pub enum SpanKind<S = Option<usize>> {
    /// The dispatcher had a command in flight, with these words of the ABI.
    Command { sequence: u32, header: u32, group: u32, ended: bool },
    /// A kernel ran a command's handler or, with sequence 0, all of a plain launch.
    Body { sequence: u32 },
    /// The writer reported a command.
    Report { sequence: u32 },
    /// A kernel waited.
    Wait { cause: Cause, site: S },
    /// A kernel was in the scope of a `DeviceZoneScopedN`.
    Zone { zone: u64 },
    /// A transfer, from its issue until it was complete.
    Transfer { route: Route, bytes: u32, noc: u8 },
}

/// Something that one kernel did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Span<S = Option<usize>> {
    pub core: u32,
    pub kernel: Kernel,
    pub start: u64,
    /// It is not before the start.
    pub end: u64,
    pub kind: SpanKind<S>,
}

/// The time that went to one cause at one line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// In all.
    pub cycles: u64,
    /// How often the kernel waited there.
    pub waits: u64,
    /// How many transfers those waits were for.
    pub transfers: u64,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.cycles = self.cycles.saturating_add(other.cycles);
        self.waits = self.waits.saturating_add(other.waits);
        self.transfers = self.transfers.saturating_add(other.transfers);
    }
}

/// What one kernel spent at one place. Several may be for the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub struct LineCost<S = Option<usize>> {
    pub core: u32,
    /// Which of that core's programs, from 0.
    pub resident: usize,
    pub kernel: Kernel,
    pub cause: Cause,
    pub site: S,
    /// The innermost zone around it, or 0.
    pub zone: u64,
    pub cost: Cost,
}

/// A part of what was recorded of one launch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recording<S = Option<usize>> {
    /// Up to the last time at which no command was in flight, as are the lines.
    pub totals: Totals,
    /// Every cycle that a kernel spent in a handler is in one.
    pub lines: Vec<LineCost<S>>,
    /// The same for the critical path, without its dispatch.
    pub path: Vec<LineCost<S>>,
    /// The names of zones, by their numbers.
    pub zones: BTreeMap<u64, String>,
    /// Empty without [`RecordOptions::wall_times`].
    pub activities: Vec<(Activity, WallCost)>,
    /// Roughly in the order of their ends.
    pub spans: Vec<Span<S>>,
    /// How many spans there was no room for.
    pub dropped: u64,
    /// The earliest end among those.
    pub cut: Option<u64>,
}
