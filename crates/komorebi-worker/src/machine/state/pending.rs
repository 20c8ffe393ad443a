//! Transfers that a kernel has started and not yet waited for.

use std::ops::Range;

use super::access::CallSite;

/// Of a kernel that never waits, only the last transfers are remembered.
const MAX_PENDING: usize = 1024;

#[derive(Clone, Debug)]
pub struct Pending {
    /// Its bytes in this core's L1.
    pub bytes: Range<u32>,
    pub noc: usize,
    pub time: u64,
    pub peer: Peer,
    pub site: CallSite,
}

/// The other end of a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    Dram,
    Core,
    Multicast,
}

#[derive(Debug, Default)]
pub struct PendingList {
    /// Oldest first.
    pub all: Vec<Pending>,
    /// None of them has bytes outside this.
    hull: Range<u32>,
    /// A bit for each NoC that they may be on.
    nocs: u8,
}

#[inline(always)]
pub fn overlap(a: &Range<u32>, b: &Range<u32>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

impl Pending {
    /// Its NoC, if that is not the one that its kernel's barriers mean by default.
    pub fn unusual_noc(&self) -> Option<usize> {
        Some(self.noc).filter(|&noc| noc != usize::from(self.site.kernel != 0))
    }

    #[inline]
    fn is_followed_by(&self, next: &Self) -> bool {
        (self.bytes.end, self.noc, self.site.frames)
            == (next.bytes.start, next.noc, next.site.frames)
            && (self.peer, next.peer) == (Peer::Dram, Peer::Dram)
    }
}

impl PendingList {
    #[inline]
    pub fn add(&mut self, transfer: Pending) {
        let Range { start, end } = transfer.bytes;
        if self.all.len() == MAX_PENDING {
            self.all.drain(..MAX_PENDING / 2);
        }
        if self.hull.is_empty() {
            self.hull = start..end;
        } else if start < end {
            self.hull = self.hull.start.min(start)..self.hull.end.max(end);
        }
        self.nocs |= 1 << transfer.noc;
        // A loop that moves page after page leaves one record.
        match self.all.last_mut() {
            Some(last) if last.is_followed_by(&transfer) => last.bytes.end = end,
            _ => self.all.push(transfer),
        }
    }

    #[inline(never)]
    pub fn end(&mut self, ended: impl Fn(&Pending) -> bool) {
        self.all.retain(|transfer| !ended(transfer));
        if self.all.is_empty() {
            (self.hull, self.nocs) = (0..0, 0);
        }
    }

    #[inline]
    pub fn end_all_on(&mut self, noc: usize) {
        if self.nocs & !(1 << noc) != 0 {
            return self.end(|transfer| transfer.noc == noc);
        }
        self.all.clear();
        (self.hull, self.nocs) = (0..0, 0);
    }

    /// The last that uses any of these bytes.
    #[inline(always)]
    pub fn using(&self, bytes: &Range<u32>) -> Option<&Pending> {
        if self.nocs == 0 || !overlap(&self.hull, bytes) {
            return None;
        }
        self.search(bytes.clone())
    }

    #[inline(never)]
    fn search(&self, bytes: Range<u32>) -> Option<&Pending> {
        self.all.iter().rfind(|transfer| overlap(&transfer.bytes, &bytes))
    }
}

/// One processor's transfers that no barrier has covered.
#[derive(Debug, Default)]
pub struct PendingTransfers {
    pub reads: PendingList,
    /// Those that have not been flushed.
    pub writes: PendingList,
    /// The last on each NoC.
    pub atomics: [Option<Pending>; 2],
    /// When it last passed a write barrier.
    pub written: u64,
}
