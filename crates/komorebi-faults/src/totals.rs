//! What a target has found out about a stretch of modelled work. All times are cycles, and the
//! figures of several stretches add up.

use std::{collections::BTreeMap, ops::AddAssign};

use crate::Kernel;

/// A part of compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Unit {
    Matrix,
    Sfpu,
    Unpacker,
    Packer,
}

/// What a kernel spends time on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs, reason = "each variant says what its field is")]
pub enum Cause {
    /// Its own instructions.
    Work,
    /// An operation on tiles, by the unit that takes longest over it.
    Unit { unit: Unit },
    /// Waiting for pages in a buffer.
    Pages { cb: u32 },
    /// Waiting for room in a buffer.
    Room { cb: u32 },
    /// Issuing reads or writes of DRAM, and waiting for them.
    Dram { write: bool },
    /// The part of that wait in which they queue on links. Only a critical path tells it apart.
    Links { write: bool },
    /// Issuing reads or writes of the L1 of cores, and waiting for them.
    Noc { write: bool },
    /// Waiting for a word of its L1 to change.
    Signal,
}

/// The critical path, by what its cycles went to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shares {
    /// [`Cause::Dram`].
    pub dram: u64,
    /// [`Cause::Links`] and [`Cause::Noc`].
    pub noc: u64,
    /// [`Cause::Signal`].
    pub signal: u64,
    /// [`Cause::Work`] and [`Cause::Unit`].
    pub work: u64,
    /// The dispatcher, and the way to and from it.
    pub dispatch: u64,
}

impl Shares {
    /// The length of the path.
    pub fn total(self) -> u64 {
        let parts = [self.dram, self.noc, self.signal, self.work, self.dispatch];
        parts.into_iter().fold(0, u64::saturating_add)
    }
}

/// For how long the parts of one core were busy in handlers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CoreUse {
    /// By [`Unit`].
    pub units: [u64; 4],
    /// By [`Kernel`]: its own work and transfers, without its waits for other kernels.
    pub kernels: [u64; 3],
}

impl CoreUse {
    /// The time of its busiest kernel.
    pub fn busy(&self) -> u64 {
        self.kernels.into_iter().max().unwrap_or(0)
    }
}

/// How evenly the cores of one command, or of a launch, were [busy](CoreUse::busy).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spread {
    /// How many cores it had.
    pub cores: u32,
    /// The slowest.
    pub core: u32,
    /// That core's time.
    pub slowest: u64,
    /// The median core's.
    pub median: u64,
    /// How many were busy for less than a twentieth of the slowest's time.
    pub idle: u32,
}

/// An edit to a program whose gain can be estimated from a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "each variant says what its fields are")]
pub enum Change {
    /// Every core of a command has the same work.
    Even,
    /// Twice as many cores share the work of commands that have `cores`.
    MoreCores { cores: u32 },
    /// Barriers that wait for few transfers wait for [`BATCH`] each, and buffers have room for that.
    Batch,
    /// A buffer is never full.
    MorePages { cb: u32 },
    /// So many of every four reads or writes of DRAM take the other NoC.
    OtherNoc { write: bool, quarters: u32 },
    /// A page that several cores of a command read is read once, and broadcast.
    Broadcast,
    /// A core reads each page once in a command.
    Keep,
    /// Transfers of DRAM have half the bytes.
    HalfBytes,
    /// Work with this cause takes half the time.
    Faster { cause: Cause },
    /// Cores exchange half as many transfers and signals.
    FewerSignals,
    /// Transfers of DRAM take no time. No edit does that, so it gives a bound.
    FreeDram,
    /// A kernel never waits for this cause. This too is a bound.
    FreeWait { kernel: Kernel, cause: Cause },
}

/// The transfers for each barrier in [`Change::Batch`].
pub const BATCH: u32 = 8;
/// A barrier for fewer transfers than this mostly waits out their latency.
pub const FEW_TRANSFERS: u32 = 4;

/// The figures of all stretches: the times in which commands were in flight, or plain kernels ran.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Their time.
    pub shares: Shares,
    /// How many commands they cover.
    pub commands: u64,
    /// The bytes that those read from DRAM and wrote to it.
    pub dram_bytes: u64,
    /// Of those, the reads of bytes that the same command had read already.
    pub repeated_bytes: u64,
    /// The size of each tensor, once for each command that used it.
    pub tensor_bytes: u64,
    /// The most bytes that DRAM can move in a cycle.
    pub dram_peak: u64,
    /// For how long the busiest bank was in use.
    pub bank: u64,
    /// For how long each NoC's busiest link carried data.
    pub links: [u64; 2],
    /// The cores that ran a handler.
    pub cores: BTreeMap<u32, CoreUse>,
    /// The columns and rows of all cores.
    pub grid: [u32; 2],
    /// Of the command whose slowest core was furthest behind its median.
    pub spread: Spread,
    /// What each change would have saved.
    pub gains: BTreeMap<Change, u64>,
}

fn add<const N: usize>(sums: [&mut u64; N], parts: [u64; N]) {
    sums.into_iter().zip(parts).for_each(|(sum, part)| *sum = sum.saturating_add(part));
}

impl Spread {
    /// The one in which more time was lost.
    pub fn worse(self, other: Self) -> Self {
        let lost = |it: Self| (it.slowest.saturating_sub(it.median), it.cores);
        if lost(other) > lost(self) { other } else { self }
    }
}

impl AddAssign<&Self> for Totals {
    fn add_assign(&mut self, other: &Self) {
        let (Shares { dram, noc, signal, work, dispatch }, it) = (&mut self.shares, other.shares);
        add(
            [dram, noc, signal, work, dispatch],
            [it.dram, it.noc, it.signal, it.work, it.dispatch],
        );
        add([&mut self.commands, &mut self.bank], [other.commands, other.bank]);
        add(
            [&mut self.dram_bytes, &mut self.repeated_bytes, &mut self.tensor_bytes],
            [other.dram_bytes, other.repeated_bytes, other.tensor_bytes],
        );
        add(self.links.each_mut(), other.links);
        self.dram_peak = self.dram_peak.max(other.dram_peak);
        self.grid = self.grid.max(other.grid);
        self.spread = self.spread.worse(other.spread);
        for (&core, used) in &other.cores {
            let CoreUse { units, kernels } = self.cores.entry(core).or_default();
            add(units.each_mut(), used.units);
            add(kernels.each_mut(), used.kernels);
        }
        for (&change, &gain) in &other.gains {
            add([self.gains.entry(change).or_default()], [gain]);
        }
    }
}
