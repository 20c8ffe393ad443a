//! A core's L1.
//!
//! Copying what a kernel reads from DRAM would be most of the cost of a memory-bound op. So a whole
//! page of a circular buffer can *alias* its DRAM source: the unpacker reads the source, and the
//! bytes are copied only if something else looks at the page or the source is about to change. All
//! access goes through this type, so nothing can tell the difference. A fresh page aliases a page
//! of poison in the same way, so poison takes no memory where kernels never look. And the receivers of a
//! multicast alias one copy of what was sent.

use std::{fs::File, io, mem, ops::Range, sync::Arc};

use super::{
    buffer::INDICES,
    dram::{BankAddress, Dram},
    unwritten::Unwritten,
};
use crate::{
    native::{
        arch::PAGE,
        os::{Mapping, Region},
    },
    protocol::{
        self,
        layout::{self, BANK_BYTES, L1_BYTES},
    },
};

/// Kernels have the L1 of core `n` at this plus `n << 32`, so a pointer's low half is the card's
/// address.
const KERNELS_VIEWS: usize = 0x1000 << 32;
/// There all cores' pages share a few sets of the TLB, so the worker has each L1 a second time.
const OWN_VIEWS: usize = 0x2800 << 32;
/// Smaller pages are cheaper to copy than to track.
const MIN_PAGE_BYTES: u32 = 512;

/// Where a page's bytes are: in L1 itself, in [`Pages::shared`], or else at this offset in DRAM.
type Alias = usize;
const OWN: Alias = 0;
const SHARED: Alias = 1;
const IN_DRAM: Alias = 2;

#[derive(Debug, Default)]
struct Pages {
    addresses: Range<u32>,
    page_bytes: u32,
    aliases: Vec<Alias>,
    /// For each page, the last multicast's payload and the page's offset in it. Empty until one comes.
    shared: Vec<Option<(Arc<[u8]>, u32)>>,
}

impl Pages {
    #[inline(always)]
    fn source(&self, buffer: usize, page: u32) -> Source {
        match self.aliases[page as usize] {
            OWN => Source::Own(self.addresses.start + page * self.page_bytes),
            SHARED => Source::Shared { buffer: buffer as u32, page },
            offset => Source::Dram(offset),
        }
    }

    #[inline(never)]
    fn received(&self, page: u32) -> &[u8] {
        let (payload, offset) = self.shared[page as usize].as_ref().expect("a multicast has come");
        &payload[span(*offset, self.page_bytes)]
    }
}

/// The tiles that start the pages of one buffer.
pub struct Tiles<'a> {
    /// If they are whole pages, which may be aliases.
    pages: Option<&'a Pages>,
    aliases: &'a [Alias],
    /// L1 from the buffer's start.
    own: &'a [u8],
    dram: &'a [u8],
    page_bytes: usize,
    bytes: usize,
}

impl<'a> Tiles<'a> {
    #[inline(always)]
    pub fn get(&self, page: u32) -> &'a [u8] {
        match (self.aliases.get(page as usize), self.pages) {
            (Some(&offset @ IN_DRAM..), _) => &self.dram[offset..][..self.bytes],
            (Some(&SHARED), Some(pages)) => pages.received(page),
            _ => &self.own[page as usize * self.page_bytes..][..self.bytes],
        }
    }

    /// The host's address of a tile, for a prefetch.
    #[inline(always)]
    pub fn address(&self, page: u32) -> usize {
        match self.aliases.get(page as usize) {
            Some(&offset @ IN_DRAM..) => self.dram.as_ptr().addr() + offset,
            Some(&SHARED) => self.get(page).as_ptr().addr(),
            _ => self.own.as_ptr().addr() + page as usize * self.page_bytes,
        }
    }
}

/// Where some bytes of L1 really are.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Own(u32),
    Dram(usize),
    Shared { buffer: u32, page: u32 },
}

#[derive(Debug)]
pub struct L1 {
    core: u32,
    bytes: Mapping,
    for_kernels: Region,
    buffers: Vec<Pages>,
    /// For each index of a buffer, its place in `buffers`, or a place past their end.
    places: [u8; INDICES],
    /// No buffer lies outside this.
    hull: Range<u32>,
    /// This type keeps it up, but for a kernel's stores by pointer.
    pub unwritten: Unwritten,
}

fn span(address: u32, bytes: u32) -> Range<usize> {
    address as usize..address as usize + bytes as usize
}

impl L1 {
    /// Maps a core's L1, which is in the shared file.
    pub fn map(file: &File, core: u32) -> io::Result<Self> {
        let (offset, bytes, core) = (layout::l1(core), L1_BYTES as usize, core as usize);
        Ok(Self {
            core: core as u32,
            bytes: Mapping::new(file, offset, bytes, OWN_VIEWS + core * (bytes + PAGE))?,
            for_kernels: Region::shared(file, offset, bytes, KERNELS_VIEWS + (core << 32))?,
            buffers: Vec::new(),
            places: [u8::MAX; INDICES],
            hull: 0..0,
            unwritten: Unwritten::default(),
        })
    }

    /// The address at which kernels have its first byte, a multiple of 2^32.
    pub fn base(&self) -> usize {
        self.for_kernels.start().expose_provenance()
    }

    /// Lets the pages of a buffer be aliases, at first each of `source` in DRAM. False if they are too
    /// small.
    pub fn add_buffer(&mut self, buffer: &protocol::Buffer, source: Option<usize>) -> bool {
        let (page_bytes, addresses) = (buffer.page_bytes, buffer.addresses());
        if page_bytes < MIN_PAGE_BYTES {
            return false;
        }
        let start = if self.buffers.is_empty() { u32::MAX } else { self.hull.start };
        self.hull = start.min(addresses.start)..self.hull.end.max(addresses.end);
        self.places[buffer.index as usize] = self.buffers.len() as u8;
        let aliases = vec![source.unwrap_or(OWN); buffer.pages as usize];
        self.buffers.push(Pages { addresses, page_bytes, aliases, shared: Vec::new() });
        true
    }

    /// The buffers are gone. Pages that were aliases are left with older bytes.
    pub fn forget_buffers(&mut self) {
        self.buffers.clear();
        (self.places, self.hull) = ([u8::MAX; INDICES], 0..0);
        self.unwritten = Unwritten::default();
    }

    #[inline]
    pub fn read(&mut self, address: u32, bytes: u32, dram: &Dram) -> &[u8] {
        self.settle(address, bytes, false, dram);
        &self.bytes[span(address, bytes)]
    }

    /// All of L1, of which only ranges that have been [`read`](Self::read) mean anything.
    pub fn own_bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    pub fn word(&mut self, address: u32, dram: &Dram) -> u32 {
        u32::from_le_bytes(*self.read(address, 4, dram).first_chunk().expect("four bytes"))
    }

    /// Bytes that the caller will replace, all of them.
    #[inline]
    pub fn overwrite(&mut self, address: u32, bytes: u32, dram: &Dram) -> &mut [u8] {
        self.settle(address, bytes, true, dram);
        self.unwritten.write(address..address + bytes);
        &mut self.bytes[span(address, bytes)]
    }

    /// Finds bytes without copying them, if they are just one page; see [`view`](Self::view).
    #[inline]
    pub fn locate(&mut self, address: u32, bytes: u32, dram: &Dram) -> Source {
        match self.whole_pages(address, bytes) {
            Some((buffer, pages)) if pages.len() == 1 => {
                self.buffers[buffer].source(buffer, pages.start as u32)
            }
            _ => {
                self.settle(address, bytes, false, dram);
                Source::Own(address)
            }
        }
    }

    /// The same for a page of a buffer.
    #[inline(always)]
    pub fn locate_page(&self, buffer: &protocol::Buffer, page: u32) -> Source {
        let place = usize::from(self.places[buffer.index as usize]);
        match self.buffers.get(place) {
            Some(pages) => pages.source(place, page),
            None => Source::Own(buffer.address + page * buffer.page_bytes),
        }
    }

    /// The tiles of `bytes` bytes in a buffer. Unless they are whole pages, they must have been
    /// [located](Self::locate).
    #[inline(always)]
    pub fn tiles<'a>(&'a self, buffer: &protocol::Buffer, bytes: u32, dram: &'a Dram) -> Tiles<'a> {
        let pages = self.buffers.get(usize::from(self.places[buffer.index as usize]));
        let pages = pages.filter(|_| buffer.page_bytes == bytes);
        Tiles {
            pages,
            aliases: pages.map_or(&[], |pages| &pages.aliases),
            own: &self.bytes[buffer.address as usize..],
            dram: &dram.bytes,
            page_bytes: buffer.page_bytes as usize,
            bytes: bytes as usize,
        }
    }

    #[inline(always)]
    pub fn view<'a>(&'a self, source: Source, bytes: u32, dram: &'a Dram) -> &'a [u8] {
        match source {
            Source::Own(address) => &self.bytes[span(address, bytes)],
            Source::Dram(offset) => &dram.bytes[offset..offset + bytes as usize],
            Source::Shared { buffer, page } => self.buffers[buffer as usize].received(page),
        }
    }

    /// Completes a read from DRAM.
    #[inline]
    pub fn land(&mut self, address: u32, bytes: u32, from: BankAddress, dram: &Dram) {
        let source = from.offset();
        match self.whole_pages(address, bytes) {
            Some(pages) if dram.try_alias(from, self.core) => {
                self.alias(pages, |offset| source + offset as usize);
            }
            _ => {
                let source = &dram.bytes[source..source + bytes as usize];
                self.overwrite(address, bytes, dram).copy_from_slice(source);
            }
        }
    }

    /// Completes a multicast. False if it is not whole pages, and must be copied.
    pub fn share(&mut self, address: u32, payload: &Arc<[u8]>) -> bool {
        let Some((buffer, pages)) = self.whole_pages(address, payload.len() as u32) else {
            return false;
        };
        let Pages { aliases, shared, page_bytes, .. } = &mut self.buffers[buffer];
        shared.resize(aliases.len(), None);
        for (page, shared) in (0..).zip(&mut shared[pages.clone()]) {
            *shared = Some((Arc::clone(payload), page * *page_bytes));
        }
        self.alias((buffer, pages), |_| SHARED);
        true
    }

    /// Lets one page alias the DRAM that it will be written to. False if it is too small.
    pub fn bind(&mut self, address: u32, bytes: u32, to: usize) -> bool {
        let page = self.whole_pages(address, bytes).filter(|(_, pages)| pages.len() == 1);
        page.map(|page| self.alias(page, |_| to)).is_some()
    }

    /// Gives each of some pages the alias for its offset from the first.
    #[inline]
    fn alias(&mut self, (buffer, pages): (usize, Range<usize>), to: impl Fn(u32) -> Alias) {
        let Pages { ref mut aliases, page_bytes, ref addresses, .. } = self.buffers[buffer];
        let address = |page: usize| addresses.start + page as u32 * page_bytes;
        self.unwritten.write(address(pages.start)..address(pages.end));
        for (page, alias) in aliases[pages].iter_mut().enumerate() {
            *alias = to(page as u32 * page_bytes);
        }
    }

    /// Whether some bytes are just one page, which aliases this offset in DRAM.
    pub fn aliases(&self, address: u32, bytes: u32, offset: usize) -> bool {
        self.whole_pages(address, bytes)
            .is_some_and(|(buffer, pages)| self.buffers[buffer].aliases[pages] == [offset])
    }

    /// Copies every page that aliases DRAM at these addresses, in any bank.
    pub fn unalias(&mut self, addresses: &Range<u64>, dram: &Dram) {
        for buffer in &mut self.buffers {
            for (page, alias) in (0..).zip(&mut buffer.aliases) {
                if let offset @ IN_DRAM.. = *alias
                    && addresses.contains(&(offset as u64 % BANK_BYTES))
                {
                    let address = buffer.addresses.start + page * buffer.page_bytes;
                    let from = &dram.bytes[offset..][..buffer.page_bytes as usize];
                    self.bytes[span(address, buffer.page_bytes)].copy_from_slice(from);
                    *alias = OWN;
                }
            }
        }
    }

    /// Makes a buffer hold its own bytes from now on.
    #[cold]
    pub fn stop_aliasing(&mut self, cb: u32, dram: &Dram) {
        let place = usize::from(mem::replace(&mut self.places[cb as usize], u8::MAX));
        if let Some(Range { start, end }) = self.buffers.get(place).map(|it| it.addresses.clone()) {
            self.settle(start, end - start, false, dram);
            self.buffers[place] = Pages::default();
        }
    }

    /// The place of a buffer and some of its pages, if a range is exactly those.
    #[inline]
    fn whole_pages(&self, address: u32, bytes: u32) -> Option<(usize, Range<usize>)> {
        let place = self.buffers.iter().position(|buffer| buffer.addresses.contains(&address))?;
        let Pages { addresses, page_bytes: size, .. } = &self.buffers[place];
        let offset = address - addresses.start;
        let pages = if bytes == *size { 1 } else { bytes / size };
        let whole = pages > 0 && pages * size == bytes && offset.is_multiple_of(*size);
        (whole && bytes <= addresses.end - address).then(|| (place, span(offset / size, pages)))
    }

    /// Makes a range hold its own bytes. A page that is `replaced` whole needs no copy.
    #[inline(always)]
    fn settle(&mut self, address: u32, bytes: u32, replaced: bool, dram: &Dram) {
        if address < self.hull.end && self.hull.start < address + bytes {
            self.settle_pages(address, bytes, replaced, dram);
        }
    }

    #[inline(never)]
    fn settle_pages(&mut self, address: u32, bytes: u32, replaced: bool, dram: &Dram) {
        let end = address + bytes;
        for buffer in &mut self.buffers {
            let Range { start, end: limit } = buffer.addresses;
            if end <= start || limit <= address {
                continue;
            }
            let size = buffer.page_bytes;
            let mut page = (address.max(start) - start) / size;
            while let at = start + page * size
                && at < end.min(limit)
            {
                let alias = mem::replace(&mut buffer.aliases[page as usize], OWN);
                if alias != OWN && !(replaced && address <= at && at + size <= end) {
                    self.bytes[span(at, size)].copy_from_slice(match alias {
                        SHARED => buffer.received(page),
                        offset => &dram.bytes[offset..][..size as usize],
                    });
                }
                page += 1;
            }
        }
    }
}
