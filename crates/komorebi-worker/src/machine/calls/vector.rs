//! Pages for `km::each`, whose loads and stores are native and unhooked.
//!
//! A page is checked once and handed over as a pointer, which is good until the kernel next pauses.
//! A filled page may alias its source in DRAM, and a free one its destination; then the bytes
//! are never copied at all.

use komorebi_faults::BufferFault;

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
    BankAddress { bank: (offset / BANK_BYTES) as u32, address: (offset % BANK_BYTES) as u32 }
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
        let (address, bound) = (buffer.address((from + page) % pages), buffer.bound && page == 0);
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

    /// The page at a buffer's back will be written to `offset` in a page of a tensor.
    pub fn vector_bind(
        &mut self,
        cb: u32,
        tensor: u32,
        page_bytes: u32,
        page: u32,
        offset: u32,
    ) -> Step {
        self.await_packer()?;
        let buffer: &Buffer = self.buffer(cb)?;
        let (from, bytes, free) =
            (buffer.address(buffer.back), buffer.spec.page_bytes, buffer.free());
        let row = u64::from(page / BANKS) * u64::from(page_bytes).next_multiple_of(64);
        let address = u64::from(tensor) + row + u64::from(offset);
        let dram = &self.world.dram;
        // The write itself reports a bad place. Some page may still need the bytes of an aliased tensor.
        let to = dram.place(page % BANKS, address, bytes).ok();
        if let Some(to) = to.filter(|&to| free > 0 && address % 16 == 0 && !dram.is_aliased(to)) {
            self.core.buffer(cb).bound = self.core.l1.bind(from, bytes, to.offset());
        }
        Ok(())
    }

    /// Whether a write has nothing to move, since its page was bound for that place.
    pub(super) fn is_there(&mut self, from: u32, bytes: u32, to: BankAddress) -> bool {
        // A page that was read from there must be written, in case another write comes first.
        self.core.l1.aliases(from, bytes, to.offset()) && !self.world.dram.is_aliased(to)
    }

    /// A span of `size` elements was asked for `wanted` of them from `first`.
    pub fn vector_range(&mut self, cb: u32, first: u32, wanted: u32, size: u32) -> Step {
        Err(self.fail(BufferFault::VectorRange { cb, first, wanted, size }))
    }
}
