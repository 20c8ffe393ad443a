//! What a command does with which pages, and whether two commands conflict.

use super::Pages;

/// Tells one allocation in DRAM from all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum MemoryId {
    Address(u32),
    /// A temporary of a sequence, which has no memory until that is loaded.
    Temporary {
        sequence: u64,
        index: usize,
    },
}

impl MemoryId {
    /// 0 is no tensor's address.
    pub fn address(self) -> u32 {
        if let Self::Address(address) = self { address } else { 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub memory: MemoryId,
    pub pages: Pages,
    pub reads: bool,
    pub writes: bool,
}

/// Sorts accesses for [`conflict`]. Many of one allocation become one that covers them all.
pub(crate) fn sorted(mut accesses: Vec<Access>) -> Vec<Access> {
    const MAX_APART: usize = 8;
    accesses.sort_by_key(|access| (access.memory, access.pages.first, access.writes));
    accesses.dedup();
    let merged = accesses.chunk_by(|a, b| a.memory == b.memory).flat_map(|alike| {
        let cover = (alike.len() > MAX_APART).then(|| {
            let end = |access: &Access| access.pages.stored(access.pages.count - 1) + 1;
            let (first, end) = (alike[0].pages.first, alike.iter().map(end).max().unwrap_or(0));
            let writes = alike.iter().any(|access| access.writes);
            Access { pages: Pages::neighbours(first, end - first), reads: true, writes, ..alike[0] }
        });
        alike.iter().copied().filter(move |_| cover.is_none()).chain(cover)
    });
    merged.collect()
}

/// Whether either of two [`sorted`] lists writes a page that the other uses.
pub(crate) fn conflict(a: &[Access], b: &[Access]) -> bool {
    let (few, many) = if a.len() < b.len() { (a, b) } else { (b, a) };
    few.iter().any(|ours| {
        let from = many.partition_point(|theirs| theirs.memory < ours.memory);
        let mut alike = many[from..].iter().take_while(|theirs| theirs.memory == ours.memory);
        alike.any(|theirs| (ours.writes || theirs.writes) && ours.pages.overlaps(theirs.pages))
    })
}

/// The addresses of all that work with these tensors and other arguments may write.
pub(crate) fn written<'a>(accesses: &'a [Access], words: &'a [u32]) -> impl Iterator<Item = u32> {
    let declared = accesses.iter().filter(|access| access.writes);
    declared.map(|access| access.memory.address()).chain(words.iter().copied())
}
