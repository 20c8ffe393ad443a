//! A core's L1.
//!
//! Copying what a kernel reads from DRAM would be most of the cost of a memory-bound op. So a whole
//! page of a circular buffer can *alias* its DRAM source: the unpacker reads the source, and the
//! bytes are copied only if something else looks at the page or the source is about to change. All
//! access goes through this type, so nothing can tell the difference. A fresh page aliases a page
//! of poison in the same way, so poison takes no memory where kernels never look.

use std::ops::Range;

use super::dram::{BankAddress, Dram};
use crate::{
    native::os::Mapping,
    protocol::layout::{BANK_ADDRESSES, BANK_BYTES},
};

/// Smaller pages are cheaper to copy than to track.
const MIN_PAGE_BYTES: u32 = 512;

#[derive(Debug)]
struct Pages {
    addresses: Range<u32>,
    page_bytes: u32,
    /// For each page, the offset in DRAM that it aliases, or 0.
    sources: Vec<usize>,
}

/// Where some bytes of L1 really are.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Own(u32),
    Dram(usize),
}

#[derive(Debug)]
pub struct L1 {
    bytes: Mapping,
    buffers: Vec<Pages>,
    /// Pages that alias DRAM.
    aliased_pages: usize,
}

fn span(address: u32, bytes: u32) -> Range<usize> {
    address as usize..address as usize + bytes as usize
}

impl L1 {
    pub fn new(bytes: Mapping) -> Self {
        Self { bytes, buffers: Vec::new(), aliased_pages: 0 }
    }

    /// The address of its first byte in this process, a multiple of 2^32.
    pub fn base(&self) -> usize {
        self.bytes.as_ptr().expose_provenance()
    }

    /// Lets the pages of a buffer alias DRAM, at first each for `source`. False if they are too
    /// small.
    pub fn add_buffer(
        &mut self,
        address: u32,
        page_bytes: u32,
        pages: u32,
        source: Option<usize>,
    ) -> bool {
        if page_bytes < MIN_PAGE_BYTES {
            return false;
        }
        let sources = vec![source.unwrap_or(0); pages as usize];
        self.aliased_pages += source.map_or(0, |_| sources.len());
        let addresses = address..address + page_bytes * pages;
        self.buffers.push(Pages { addresses, page_bytes, sources });
        true
    }

    /// The buffers are gone. Pages that aliased DRAM are left with older bytes.
    pub fn forget_buffers(&mut self) {
        self.buffers.clear();
        self.aliased_pages = 0;
    }

    pub fn read(&mut self, address: u32, bytes: u32, dram: &Dram) -> &[u8] {
        self.settle(address, bytes, false, dram);
        &self.bytes[span(address, bytes)]
    }

    /// All of L1, of which only ranges that have been [`read`](Self::read) mean anything.
    pub fn own_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn word(&mut self, address: u32, dram: &Dram) -> u32 {
        u32::from_le_bytes(*self.read(address, 4, dram).first_chunk().expect("four bytes"))
    }

    /// Bytes that the caller will replace, all of them.
    pub fn overwrite(&mut self, address: u32, bytes: u32, dram: &Dram) -> &mut [u8] {
        self.settle(address, bytes, true, dram);
        &mut self.bytes[span(address, bytes)]
    }

    /// Finds bytes without copying them, if they are just one page; see [`view`](Self::view).
    pub fn locate(&mut self, address: u32, bytes: u32, dram: &Dram) -> Source {
        match self.whole_pages(address, bytes) {
            Some(&mut [0]) => {}
            Some(&mut [source]) => return Source::Dram(source),
            _ => self.settle(address, bytes, false, dram),
        }
        Source::Own(address)
    }

    /// Where each page of the buffer at an address is, if its pages can alias DRAM.
    #[inline]
    pub fn pages(&self, address: u32, page_bytes: u32) -> Option<impl Fn(u32) -> Source> {
        let buffer = self.buffers.iter().find(|buffer| buffer.addresses.contains(&address))?;
        let same = (buffer.addresses.start, buffer.page_bytes) == (address, page_bytes);
        same.then_some(move |page: u32| match buffer.sources[page as usize] {
            0 => Source::Own(address + page * page_bytes),
            source => Source::Dram(source),
        })
    }

    #[inline]
    pub fn view<'a>(&'a self, source: Source, bytes: u32, dram: &'a Dram) -> &'a [u8] {
        match source {
            Source::Own(address) => &self.bytes[span(address, bytes)],
            Source::Dram(offset) => &dram.bytes[offset..offset + bytes as usize],
        }
    }

    /// Completes a read from DRAM.
    pub fn land(&mut self, address: u32, bytes: u32, from: BankAddress, dram: &Dram) {
        let mut source = from.offset();
        if let Some(pages) = self.whole_pages(address, bytes).filter(|_| dram.try_alias(from)) {
            let page_bytes = bytes as usize / pages.len();
            let mut added = 0;
            for page in pages {
                added += usize::from(*page == 0);
                *page = source;
                source += page_bytes;
            }
            self.aliased_pages += added;
        } else {
            let source = &dram.bytes[source..source + bytes as usize];
            self.overwrite(address, bytes, dram).copy_from_slice(source);
        }
    }

    /// Lets one page alias the DRAM that it will be written to. False if it is too small.
    pub fn bind(&mut self, address: u32, bytes: u32, to: usize) -> bool {
        let Some([source]) = self.whole_pages(address, bytes) else { return false };
        self.aliased_pages += usize::from(std::mem::replace(source, to) == 0);
        true
    }

    /// Whether some bytes are just one page, which aliases this offset in DRAM.
    pub fn aliases(&mut self, address: u32, bytes: u32, offset: usize) -> bool {
        self.whole_pages(address, bytes).is_some_and(|sources| sources == [offset])
    }

    /// Copies every page that aliases DRAM at these addresses, in any bank.
    pub fn unalias(&mut self, addresses: &Range<u64>, dram: &Dram) {
        self.unalias_in(|_| true, addresses, dram);
    }

    /// Copies every page that aliases poison in the buffer that starts at an address.
    pub fn copy_poison(&mut self, buffer: u32, dram: &Dram) {
        self.unalias_in(|start| start == buffer, &(0..BANK_ADDRESSES.start), dram);
    }

    /// `chosen` picks buffers by their first addresses.
    fn unalias_in(&mut self, chosen: impl Fn(u32) -> bool, addresses: &Range<u64>, dram: &Dram) {
        if self.aliased_pages == 0 {
            return;
        }
        for buffer in self.buffers.iter_mut().filter(|buffer| chosen(buffer.addresses.start)) {
            for (page, source) in buffer.sources.iter_mut().enumerate() {
                if *source != 0 && addresses.contains(&(*source as u64 % BANK_BYTES)) {
                    let address = buffer.addresses.start + page as u32 * buffer.page_bytes;
                    let from = &dram.bytes[*source..][..buffer.page_bytes as usize];
                    self.bytes[span(address, buffer.page_bytes)].copy_from_slice(from);
                    *source = 0;
                    self.aliased_pages -= 1;
                }
            }
        }
    }

    /// The sources of a range that is exactly some pages of one buffer.
    fn whole_pages(&mut self, address: u32, bytes: u32) -> Option<&mut [usize]> {
        let buffer = self.buffers.iter_mut().find(|buffer| buffer.addresses.contains(&address))?;
        let (offset, size) = (address - buffer.addresses.start, buffer.page_bytes);
        let pages = if bytes == size { 1 } else { bytes / size };
        let whole = pages > 0 && pages * size == bytes && offset % size == 0;
        buffer.sources.get_mut(span(offset / size, pages)).filter(|_| whole)
    }

    /// Makes a range hold its own bytes. A page that is `replaced` whole needs no copy.
    fn settle(&mut self, address: u32, bytes: u32, replaced: bool, dram: &Dram) {
        if self.aliased_pages == 0 {
            return;
        }
        let end = address + bytes;
        for buffer in &mut self.buffers {
            let Range { start, end: limit } = buffer.addresses;
            if end <= start || limit <= address {
                continue;
            }
            let size = buffer.page_bytes;
            for page in (address.max(start) - start) / size..(end.min(limit) - start).div_ceil(size)
            {
                let source = std::mem::take(&mut buffer.sources[page as usize]);
                let at = start + page * size;
                self.aliased_pages -= usize::from(source != 0);
                if source != 0 && !(replaced && address <= at && at + size <= end) {
                    let from = &dram.bytes[source..][..size as usize];
                    self.bytes[span(at, size)].copy_from_slice(from);
                }
            }
        }
    }
}
