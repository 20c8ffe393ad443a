//! What other cores and a core's own kernels have lately done to its L1, for the checks of races.
//!
//! Both are kept in short lists. What falls off a list counts as ordered.

use std::{ops::Range, sync::Arc};

use komorebi_faults::Verb;

use super::{
    access::CallSite,
    pending::overlap,
    signal::{Effect, Signal},
};
use crate::{machine::timing::NEVER, protocol::layout::L1_FREE};

/// A write of up to so many bytes may be a flag, which a kernel is free to poll.
pub const FLAG_BYTES: usize = 64;
/// Only so many arrive at once.
const CHUNK_BYTES: usize = 16;
const MAX_ARRIVALS: usize = 128;
const MAX_USES: usize = 48;
/// A use may join one of so many before it.
const MERGED_USES: usize = 4;
const STORE_TIMES: usize = 128;

/// A transfer from some core that has reached this one.
#[derive(Debug)]
pub struct Arrival {
    pub bytes: Range<u32>,
    pub signal: Arc<Signal>,
    /// Its first word, before and after.
    pub word: [u32; 2],
    /// A bit for each kernel that has learnt that it is there, and when the first did.
    pub seen_by: u8,
    pub seen_at: u64,
    /// A bit for each kernel that has read it as a flag.
    pub read_by: u8,
    /// The core has sent it to itself.
    pub is_own: bool,
    /// How often its bytes have been pushed, and the same for the write that it has replaced.
    pub pushes: u8,
    pub replaced: Option<u8>,
    /// A later signal of its sender, which a kernel took although this need not have landed.
    pub overtaken_by: Option<CallSite>,
    /// A different write to its bytes, which could as well have come after it.
    pub rival: Option<CallSite>,
}

impl Arrival {
    pub fn new(bytes: Range<u32>, signal: Arc<Signal>, word: [u32; 2]) -> Self {
        Self {
            bytes,
            signal,
            word,
            seen_by: 0,
            seen_at: NEVER,
            read_by: 0,
            is_own: false,
            pushes: 0,
            replaced: None,
            overtaken_by: None,
            rival: None,
        }
    }

    pub fn is_flag(&self) -> bool {
        self.bytes.len() <= FLAG_BYTES && self.signal.effect != Effect::Read
    }

    /// Whether a kernel that looks at it in this way may be polling it. After a signal that should
    /// have followed it, only a volatile load of a single word still may be.
    pub fn is_polled_by(&self, verb: Verb) -> bool {
        let is_data = self.overtaken_by.is_some()
            && self.signal.effect != Effect::Increment
            && self.bytes.start >= L1_FREE
            && (verb == Verb::Loads || (verb != Verb::Waits && self.bytes.len() > 4));
        self.is_flag() && !is_data && (verb != Verb::Loads || self.bytes.len() <= CHUNK_BYTES)
    }

    pub fn see(&mut self, kernel: usize, time: u64) {
        (self.seen_by, self.seen_at) = (self.seen_by | 1 << kernel, self.seen_at.min(time));
    }

    /// Whether a kernel knows of it, which has heard from the core's others up to a time.
    pub fn is_known(&self, kernel: usize, heard: u64) -> bool {
        self.seen_by >> kernel & 1 != 0 || self.seen_at <= heard
    }
}

/// Oldest first.
#[derive(Debug, Default)]
pub struct Arrivals {
    pub all: Vec<Arrival>,
    /// None has bytes outside this.
    hull: Range<u32>,
}

impl Arrivals {
    #[inline(always)]
    pub fn may_touch(&self, bytes: &Range<u32>) -> bool {
        !self.all.is_empty() && overlap(&self.hull, bytes)
    }

    /// Gives back the oldest if there are too many.
    pub fn add(&mut self, arrival: Arrival) -> Option<Arrival> {
        let Range { start, end } = arrival.bytes;
        self.hull = match self.all.is_empty() {
            true => start..end,
            false => self.hull.start.min(start)..self.hull.end.max(end),
        };
        self.all.push(arrival);
        (self.all.len() > MAX_ARRIVALS).then(|| self.all.remove(0))
    }
}

/// Something that a kernel did to its own core's L1.
#[derive(Clone, Debug)]
pub struct Use {
    pub bytes: Range<u32>,
    pub verb: Verb,
    pub time: u64,
    pub site: CallSite,
    /// The word that it stored or waited for, if that is known.
    pub value: Option<u32>,
}

/// A kernel's last uses.
#[derive(Debug, Default)]
pub struct Uses {
    /// Once it is full, each use takes the place of the oldest.
    ring: Vec<Use>,
    newest: usize,
    /// So many of the last came after all that another kernel or core may have heard of.
    pub untold: usize,
}

impl Uses {
    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &Use> {
        let (newer, older) = self.ring.split_at(self.ring.len().min(self.newest + 1));
        older.iter().chain(newer)
    }

    /// Widens an untold use to take in these bytes, if one is next to them. Gives its new extent.
    #[inline(always)]
    pub fn widen(&mut self, bytes: &Range<u32>, verb: Verb) -> Option<Range<u32>> {
        let mut place = self.newest;
        for _ in 0..self.untold.min(MERGED_USES) {
            let Use { bytes: own, verb: its, .. } = self.ring.get_mut(place)?;
            if *its == verb && own.start <= bytes.end && bytes.start <= own.end {
                *own = own.start.min(bytes.start)..own.end.max(bytes.end);
                return Some(own.clone());
            }
            place = place.checked_sub(1).unwrap_or(MAX_USES - 1);
        }
        None
    }

    #[inline(always)]
    pub fn add(&mut self, used: Use) {
        self.untold += 1;
        if self.ring.len() < MAX_USES {
            self.newest = self.ring.len();
            return self.ring.push(used);
        }
        self.newest = if self.newest + 1 == MAX_USES { 0 } else { self.newest + 1 };
        self.ring[self.newest] = used;
    }
}

#[derive(Debug)]
pub struct L1Shadow {
    /// Other cores may reach the program's memory, so uses are kept and checked.
    pub exposed: bool,
    /// The program runs commands, and is no plain launch.
    pub has_runtime: bool,
    /// Those in the program's memory.
    pub arrivals: Arrivals,
    /// When each kernel last published a word.
    pub published: [u64; 3],
    /// On the dispatcher's core, the reports of commands that have not ended.
    pub reports: Vec<Arc<Signal>>,
    /// The sequence numbers of those commands.
    pub in_flight: Vec<u32>,
    pub uses: [Uses; 3],
    /// For each semaphore, the last store and the last wait for one exact value.
    pub semaphores: Vec<[Option<Use>; 2]>,
    /// For each kernel and each hash of an address, when another kernel last stored there.
    stores: [[u64; STORE_TIMES]; 3],
}

fn slot(address: u32) -> usize {
    ((address >> 2) ^ (address >> 9)) as usize % STORE_TIMES
}

impl Default for L1Shadow {
    fn default() -> Self {
        Self {
            exposed: false,
            has_runtime: false,
            arrivals: Arrivals::default(),
            published: [0; 3],
            reports: Vec::new(),
            in_flight: Vec::new(),
            uses: Default::default(),
            semaphores: Vec::new(),
            stores: [[0; STORE_TIMES]; 3],
        }
    }
}

impl L1Shadow {
    /// The core starts a program.
    pub fn restart(&mut self, exposed: bool, semaphores: usize) {
        self.exposed = exposed;
        self.arrivals.all.clear();
        for uses in &mut self.uses {
            uses.ring.clear();
        }
        self.semaphores.clear();
        self.semaphores.resize(semaphores, [None, None]);
    }

    /// Whoever loads this word will have heard from `kernel` up to `time`.
    #[inline]
    pub fn tell(&mut self, address: u32, kernel: usize, time: u64) {
        for other in [(kernel + 1) % 3, (kernel + 2) % 3] {
            let last = &mut self.stores[other][slot(address)];
            *last = time.max(*last);
        }
    }

    #[inline]
    pub fn told(&self, address: u32, kernel: usize) -> u64 {
        self.stores[kernel][slot(address)]
    }
}
