//! Pages for `km::each`, whose loads and stores are native and unhooked.
//!
//! A page is checked once and handed over as a pointer, which is good until the kernel next pauses.
//! A filled page may alias its source in DRAM, and a free one its destination; then the bytes
//! are never copied at all.

use std::mem;

use komorebi_faults::{BufferFault, Verb};

use crate::{
    machine::{
        call::{Call, Step},
        state::{BankAddress, Buffer, Source},
    },
    protocol::layout::{BANK_BYTES, BANKS},
};

/// Added to a page's pointer if stores to it should bypass the host's caches.
const STREAMING: u64 = 1;

fn place(offset: usize) -> BankAddress {
    let offset = offset as u64;
    BankAddress::new((offset / BANK_BYTES) as u32, (offset % BANK_BYTES) as u32)
}

impl Call<'_, '_> {
    /// Where a page really is: one counted from the buffer's front, or with `back` one to write.
    pub fn vector_page(&mut self, cb: u32, page: u32, back: bool) -> Step<u64> {
        let buffer: &Buffer = self.buffer(cb)?;
        let (pages, bytes) = (buffer.spec.pages, buffer.spec.page_bytes);
        let (from, available) =
            if back { (buffer.back, buffer.free()) } else { (buffer.front, buffer.filled) };
        if page >= available {
            return Err(self.fail(BufferFault::VectorPage { cb, page, back, available }));
        }
        let (address, bound) = (buffer.address((from + page) % pages), page < buffer.bound);
        let (l1, dram) = (&mut self.core.l1, &self.world.dram);
        if back && !bound {
            l1.read(address, bytes, dram);
            return Ok(l1.base() as u64 + u64::from(address));
        }
        let source = l1.locate(address, bytes, dram);
        let large =
            matches!(source, Source::Dram(offset) if back && dram.outgrows_caches(place(offset)));
        let pointer = l1.view(source, bytes, dram).as_ptr().expose_provenance() as u64;
        Ok(pointer + if large { STREAMING } else { 0 })
    }

    /// The same for a buffer's first `count` pages. Gives the address of a table of their pointers,
    /// which lasts until this is called for that end of that buffer again. It has
    /// [`STREAMING`] added if all pages ask for that.
    pub fn vector_pages(&mut self, cb: u32, count: u32, back: bool) -> Step<u64> {
        let buffer: &Buffer = self.buffer(cb)?;
        let (verb, from) =
            if back { (Verb::Stores, buffer.back) } else { (Verb::Loads, buffer.front) };
        self.check_wrap(verb, cb, from, count)?;
        let mut table = mem::take(&mut self.buffer(cb)?.pointers[usize::from(back)]);
        // A loop may be given these pages twice, so the table must never move.
        table.clear();
        table.reserve(self.buffer(cb)?.spec.pages as usize);
        let mut streaming = STREAMING;
        for page in 0..count {
            let pointer = self.vector_page(cb, page, back)?;
            streaming &= pointer;
            table.push(pointer & !STREAMING);
        }
        let address = table.as_ptr().expose_provenance() as u64;
        self.core.buffer(cb).pointers[usize::from(back)] = table;
        Ok(address + streaming)
    }

    /// The page that is `place` from a buffer's back will be written to `offset` in a page of a
    /// tensor. Pages are bound in their order.
    pub fn vector_bind(
        &mut self,
        cb: u32,
        place: u32,
        tensor: u32,
        page_bytes: u32,
        page: u32,
        offset: u32,
    ) -> Step {
        self.await_packer()?;
        let buffer: &Buffer = self.buffer(cb)?;
        if place >= buffer.free() || place > buffer.bound {
            return Ok(());
        }
        let (from, bytes) =
            (buffer.address((buffer.back + place) % buffer.spec.pages), buffer.spec.page_bytes);
        let row = u64::from(page / BANKS) * u64::from(page_bytes).next_multiple_of(64);
        let address = u64::from(tensor) + row + u64::from(offset);
        let dram = &self.world.dram;
        // The write itself reports a bad place.
        let Some(to) = dram.place(page % BANKS, address, bytes).filter(|_| address % 16 == 0)
        else {
            return Ok(());
        };
        if !dram.is_being_written(to) {
            // Some page may still need the tensor's old bytes, and can take them only between rounds.
            self.core.outbox.claim = Some(to.address);
            return self.end_round();
        }
        self.await_copies(to, bytes)?;
        if self.core.l1.bind(from, bytes, to.offset()) {
            let bound = &mut self.core.buffer(cb).bound;
            *bound = (*bound).max(place + 1);
        }
        Ok(())
    }

    /// Whether a write has nothing to move, since its page was bound for that place.
    #[inline]
    pub(super) fn is_there(&self, from: u32, bytes: u32, to: BankAddress) -> bool {
        // A page that was read from there must be written, in case another write comes first.
        self.world.dram.is_being_written(to) && self.core.l1.aliases(from, bytes, to.offset())
    }

    /// Spans of `count` pages were asked for a page past them.
    pub fn vector_pages_range(&mut self, cb: u32, page: u32, count: u32) -> Step {
        Err(self.fail(BufferFault::VectorPagesRange { cb, page, given: count }))
    }

    /// A span of `size` elements was asked for `wanted` of them from `first`.
    pub fn vector_range(&mut self, cb: u32, first: u32, wanted: u32, size: u32) -> Step {
        Err(self.fail(BufferFault::VectorRange { cb, first, wanted, size }))
    }
}
