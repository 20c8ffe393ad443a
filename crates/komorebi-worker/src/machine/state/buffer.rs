//! A circular buffer: the queue of pages between two kernels of one core.
//!
//! A kernel may run far ahead of the others, so each page carries the times at which it was filled
//! and freed. A wait that finds its pages there moves its own clock on to that time.

use std::ops::Range;

use komorebi_tile::Format;

use super::access::CallSite;
use crate::protocol::{self, Finding};

/// Indices that a core has.
pub const INDICES: usize = 64;

/// What a kernel waits or tests for in a circular buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Pages { cb: u32, pages: u32 },
    Room { cb: u32, pages: u32 },
}

/// What every call uses comes first, in one cache line.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Buffer {
    pub spec: protocol::Buffer,
    /// Pages pushed and not popped.
    pub filled: u32,
    /// The consumer's page.
    pub front: u32,
    /// The producer's page. Compute moves it when it asks for a push, which the packer makes later.
    pub back: u32,
    /// Tiles that compute has packed since its last push.
    pub packed: u32,
    /// So many pages from the back are bound for DRAM, and may be stored straight there.
    pub bound: u32,
    /// Each page is one tile that a Tensix can unpack.
    pub holds_tiles: bool,
    /// For a filled page, when it was pushed; for a free one, when it was popped.
    times: Box<[u64]>,
    pub usage: Usage,
    /// For `km::each`: where the pages from the front really are, and those from the back.
    pub pointers: [Vec<u64>; 2],
}

impl Buffer {
    pub fn new(spec: protocol::Buffer) -> Self {
        let (times, usage) = (vec![0; spec.pages as usize].into(), Usage::default());
        let tile_bytes = spec.format.short_tile_bytes(spec.tile_rows);
        Self {
            holds_tiles: spec.format != Format::F64 && tile_bytes == spec.page_bytes,
            spec,
            filled: 0,
            front: 0,
            back: 0,
            packed: 0,
            bound: 0,
            pointers: Default::default(),
            times,
            usage,
        }
    }

    pub fn free(&self) -> u32 {
        self.spec.pages - self.filled
    }

    pub fn address(&self, page: u32) -> u32 {
        self.spec.address + page * self.spec.page_bytes
    }

    /// The page that is `pages` after the front.
    fn after_front(&self, pages: u32) -> usize {
        let page = self.front + pages;
        (if page >= self.spec.pages { page - self.spec.pages } else { page }) as usize
    }

    /// When a need was met, if it is.
    #[inline(always)]
    pub fn met(&self, need: Need) -> Option<u64> {
        match need {
            Need::Pages { pages: 0, .. } | Need::Room { pages: 0, .. } => Some(0),
            Need::Pages { pages, .. } => {
                (pages <= self.filled).then(|| self.times[self.after_front(pages - 1)])
            }
            Need::Room { pages, .. } => (pages <= self.free())
                .then(|| self.times[self.after_front(self.filled + pages - 1)]),
        }
    }

    #[inline(always)]
    fn stamp(&mut self, first: usize, pages: u32, time: u64) {
        match pages {
            1 => self.times[first] = time,
            _ => {
                // They wrap only if a kernel has stored to a pointer.
                let (start, rest) = self.times.split_at_mut(first);
                let (pages, to_end) = (pages as usize, rest.len());
                rest[..pages.min(to_end)].fill(time);
                start[..pages.saturating_sub(to_end)].fill(time);
            }
        }
    }

    /// There must be room.
    #[inline]
    pub fn push(&mut self, pages: u32, time: u64) {
        self.stamp(self.after_front(self.filled), pages, time);
        self.filled += pages;
    }

    #[inline]
    pub fn pop(&mut self, pages: u32, time: u64) {
        self.stamp(self.front as usize, pages, time);
        self.front = self.after_front(pages) as u32;
        self.filled -= pages;
    }

    /// When a page was last pushed or popped.
    pub fn changed_hands(&self, page: u32) -> u64 {
        self.times[page as usize]
    }

    /// Pages from the back that the producer knows to be free.
    pub fn room(&self) -> u32 {
        match self.usage.reserved {
            Window { asked: Some(_), pages, .. } => pages,
            _ => u64::from(self.spec.pages).saturating_sub(self.usage.producer.total) as u32,
        }
    }

    pub fn bytes(&self) -> u32 {
        self.spec.pages * self.spec.page_bytes
    }

    /// Whether bytes at an offset lie within `pages` pages from page `first`, which may wrap.
    pub fn within(&self, offset: u32, bytes: u32, first: u32, pages: u32) -> bool {
        let (size, start) = (self.bytes(), first * self.spec.page_bytes);
        let distance = if offset >= start { offset - start } else { offset + size - start };
        pages >= self.spec.pages
            || distance + bytes.min(size - offset) <= pages * self.spec.page_bytes
    }

    /// The pages that bytes at an offset touch.
    pub fn pages_at(&self, offset: u32, bytes: u32) -> Range<u32> {
        let end = (offset + bytes.max(1)).min(self.bytes());
        offset / self.spec.page_bytes..end.div_ceil(self.spec.page_bytes)
    }
}

/// Pages that a kernel knows to be its own, from the buffer's front or back.
#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    pub pages: u32,
    /// The last call that asked for some.
    pub asked: Option<CallSite>,
    /// When it got them.
    pub time: u64,
}

/// The producer's or the consumer's end.
#[derive(Clone, Copy, Debug, Default)]
pub struct End {
    /// The first push or pop.
    pub first: Option<CallSite>,
    /// Pages pushed or popped.
    pub total: u64,
    /// When the last was.
    pub time: u64,
}

#[derive(Debug, Default)]
pub struct Usage {
    /// Movers share it: one may reserve pages and have the other fill some.
    pub reserved: Window,
    pub waited: [Window; 3],
    /// A bit for each kernel that has waited or popped.
    pub waiters: u8,
    pub producer: End,
    pub consumer: End,
    /// For each kernel, whether it has asked where the buffer is.
    pub located: [bool; 3],
    /// The last push, if other cores may write to this one.
    pub last_push: Option<CallSite>,
    /// Reads into it that have had every check.
    pub fills: u32,
    /// A read of another format's bytes. It is a fault only if compute unpacks them.
    pub foreign: Option<Box<Finding>>,
    /// If it is [stretched](super::contents::Contents::stretched), the rows that the tile had.
    pub packed_rows: u32,
    /// Tiles that have been looked at for the warning of narrowing.
    pub sampled: u32,
    /// A read into pages that had been pushed. It is a fault only if somebody waits for them.
    pub deferred_fault: Option<Box<Finding>>,
}

impl End {
    #[inline]
    pub fn is_at(&self, kernel: usize) -> bool {
        self.first.as_ref().is_some_and(|site| usize::from(site.kernel) == kernel)
    }
}

impl Usage {
    /// The kernel that pushes, or else reserves.
    pub fn producer_kernel(&self) -> Option<usize> {
        self.producer.first.or(self.reserved.asked).map(|site| site.kernel.into())
    }

    /// The kernel that pops, or else waits.
    pub fn consumer_kernel(&self) -> Option<usize> {
        let waiter = || self.waited.iter().find_map(|window| window.asked);
        self.consumer.first.or_else(waiter).map(|site| site.kernel.into())
    }
}
