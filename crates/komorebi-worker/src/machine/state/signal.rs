//! What happens before what, between cores.
//!
//! Every transfer to another core is a *signal*, and a core numbers its own from 1. A signal carries
//! a vector clock: for each core, the last signal that the sender had heard of. A core keeps what
//! each of its signals [released](Release), so its number says which of its accesses lie behind it.
//!
//! Within a core, modelled time stands in for a clock: a kernel that has waited for something of
//! another's is taken to know all that the core did up to that time. And what one kernel has heard
//! from other cores, the whole core has. Both claim too much order, so neither raises a false alarm.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use super::access::{ATOMICS, Access, READS, WRITES};
use crate::protocol::layout::{MAX_COLUMNS, MAX_ROWS, X280_CORES};

const CORES: usize = (MAX_COLUMNS * MAX_ROWS + 1 + X280_CORES) as usize;
/// A signal that is older than so many counts as the oldest of them.
const MAX_RELEASES: usize = 64;

/// For each core, the number of the last of its signals that is known.
#[derive(Clone, Debug)]
pub struct VectorClock([u32; CORES]);

impl VectorClock {
    pub const EVERYTHING: Self = Self([u32::MAX; CORES]);

    pub fn of(&self, core: u32) -> u32 {
        self.0[core as usize]
    }

    pub fn join(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own = (*own).max(*other));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Write,
    Increment,
    Read,
}

#[derive(Debug)]
pub struct Signal {
    pub access: Access,
    pub effect: Effect,
    multicast: bool,
    /// For the runtime's report to the dispatcher, the command that it ends. Otherwise 0.
    pub reports: u32,
    /// It includes this signal.
    pub clock: VectorClock,
    /// The number of the sender's first signal after the barrier for this one. Another thread may
    /// set it at any time, but only to a number that no core has heard of yet.
    finished: Arc<AtomicU32>,
}

impl Signal {
    pub fn core(&self) -> u32 {
        self.access.site.core
    }

    pub fn number(&self) -> u32 {
        self.clock.of(self.core())
    }

    /// Whether a core with this clock knows that the transfer has finished.
    pub fn is_finished_for(&self, clock: &VectorClock) -> bool {
        self.finished.load(Relaxed) <= clock.of(self.core())
    }

    /// Whether it has finished by the time that `next` reaches the same core.
    pub fn precedes(&self, next: &Self) -> bool {
        let lane = |it: &Self| match it.effect {
            Effect::Read => None,
            _ => Some((it.core(), it.access.noc, it.multicast)),
        };
        self.is_finished_for(&next.clock)
            || (lane(self).is_some() && lane(self) == lane(next) && self.number() <= next.number())
    }
}

/// What a core had done when it sent a signal, as times of each kernel.
#[derive(Clone, Copy, Debug, Default)]
pub struct Release {
    pub done: [u64; 3],
    /// For each NoC, its last read barrier and its last write barrier.
    barriers: [[[u64; 2]; 2]; 3],
}

impl Release {
    /// Whether a transfer of this core had finished.
    pub fn covers(&self, transfer: &Access, writes: bool) -> bool {
        let barriers = &self.barriers[usize::from(transfer.site.kernel)];
        transfer.time < barriers[usize::from(transfer.noc)][usize::from(writes)]
    }
}

/// One core's part in the order.
#[derive(Debug)]
pub struct Signals {
    /// Its own entry is the last of its signals that has come back to it by way of other cores.
    pub known: VectorClock,
    /// The last signal's number.
    pub sent: u32,
    /// What `known` was before a kernel learnt more at some time, while transfers were in the outbox.
    pub earlier: Vec<(usize, u64, VectorClock)>,
    releases: VecDeque<Release>,
    barriers: [[[u64; 2]; 2]; 3],
    /// [`Signal::finished`] of what each kernel has started, by NoC and kind of barrier.
    open: [[[Option<Arc<AtomicU32>>; 4]; 2]; 3],
    /// The same once the barrier is passed, with the kernel and the time.
    closed: Vec<(usize, u64, Arc<AtomicU32>)>,
}

impl Default for Signals {
    fn default() -> Self {
        Self {
            known: VectorClock([0; CORES]),
            sent: 0,
            earlier: Vec::new(),
            releases: VecDeque::new(),
            barriers: Default::default(),
            open: Default::default(),
            closed: Vec::new(),
        }
    }
}

impl Signals {
    /// Takes the next number, for all that each kernel has `done` by these times.
    pub fn release(&mut self, core: u32, done: [u64; 3]) -> VectorClock {
        // Once the numbers run out, everything counts as ordered.
        self.sent = self.sent.saturating_add(1);
        let mut release = self.releases.back().copied().unwrap_or_default();
        for (kernel, &time) in done.iter().enumerate() {
            release.done[kernel] = release.done[kernel].max(time);
            let passed = self.barriers[kernel].as_flattened();
            for (own, passed) in release.barriers[kernel].as_flattened_mut().iter_mut().zip(passed)
            {
                *own = time.min(*passed).max(*own);
            }
        }
        if self.releases.len() == MAX_RELEASES {
            self.releases.pop_front();
        }
        self.releases.push_back(release);
        for (.., finished) in self.closed.extract_if(.., |(kernel, time, _)| *time <= done[*kernel])
        {
            finished.store(self.sent, Relaxed);
        }
        let mut clock = self.known.clone();
        clock.0[core as usize] = self.sent;
        clock
    }

    /// A kernel starts a transfer to a core. It knows the other kernels' work up to `heard`.
    pub fn send(
        &mut self,
        access: Access,
        (effect, multicast): (Effect, bool),
        heard: u64,
        reports: u32,
    ) -> Arc<Signal> {
        let (kernel, mut done) = (usize::from(access.site.kernel), [heard; 3]);
        done[kernel] = access.time;
        let clock = self.release(access.site.core, done);
        let barrier = match effect {
            Effect::Read => READS,
            Effect::Write => WRITES,
            Effect::Increment => ATOMICS,
        };
        let open = &mut self.open[kernel][usize::from(access.noc)][barrier];
        let finished = Arc::clone(open.get_or_insert_with(|| Arc::new(u32::MAX.into())));
        Arc::new(Signal { access, effect, multicast, reports, clock, finished })
    }

    /// A kernel has passed a barrier.
    #[inline]
    pub fn pass(&mut self, kernel: usize, noc: usize, barrier: usize, time: u64) {
        if let READS | WRITES = barrier {
            self.barriers[kernel][noc][usize::from(barrier == WRITES)] = time;
        }
        let open = &mut self.open[kernel][noc];
        if let Some(finished) = open[barrier].take() {
            self.closed.push((kernel, time, finished));
            // An increment does not overtake the writes before it.
            let writes = if barrier == ATOMICS { open[WRITES].take() } else { None };
            self.closed.extend(writes.map(|finished| (kernel, time, finished)));
        }
    }

    /// What lies behind one of this core's signals, if `number` is not 0.
    pub fn released(&self, number: u32) -> Option<&Release> {
        let age = self.sent.saturating_sub(number) as usize;
        self.releases.get(self.releases.len().saturating_sub(1 + age)).filter(|_| number > 0)
    }

    /// What the core knew when it started a transfer of this round.
    pub fn known_at(&self, Access { site, time, .. }: &Access) -> &VectorClock {
        let mut earlier = self.earlier.iter();
        let next =
            earlier.find(|(kernel, at, _)| *kernel == usize::from(site.kernel) && at >= time);
        next.map_or(&self.known, |(.., known)| known)
    }
}
