//! Pages for `km::each`, whose loads and stores are native and unhooked.
//!
//! A page is checked once and handed over as a pointer, which is good until the kernel next pauses.

use super::{Call, Step, buffer::Buffer, count};

impl Call<'_, '_> {
    /// Where a page really is: one counted from the buffer's front, or with `back` one to write.
    pub fn vector_page(&mut self, cb: u32, page: u32, back: bool) -> Step<u64> {
        let buffer: &Buffer = self.buffer(cb)?;
        let (pages, bytes) = (buffer.spec.pages, buffer.spec.page_bytes);
        let (from, ready, end, state, help) = match back {
            true => (buffer.back, buffer.free(), "back", "free", "reserve the page first"),
            false => (buffer.front, buffer.filled, "front", "filled", "wait for the page first"),
        };
        if page >= ready {
            let deed = format!("uses a page of buffer {cb} that is not {state}");
            let ready = count(ready, &format!("{state} page"));
            let label = format!("uses page {page} from the {end}, and the buffer has {ready}");
            return Err(self.fault("vector-page", &deed, label, help));
        }
        let address = buffer.address((from + page) % pages);
        let (l1, dram) = (&mut self.core.l1, &self.world.dram);
        if back {
            l1.read(address, bytes, dram);
            return Ok(l1.base() as u64 + u64::from(address));
        }
        let source = l1.locate(address, bytes, dram);
        Ok(l1.view(source, bytes, dram).as_ptr().expose_provenance() as u64)
    }

    /// A span of `size` elements was asked for `wanted` of them from `first`.
    pub fn vector_range(&mut self, cb: u32, first: u32, wanted: u32, size: u32) -> Step {
        let deed = format!("reaches past the end of a span of buffer {cb}");
        let label = format!("uses {} from index {first}, of {size}", count(wanted, "element"));
        let help = "indices count elements, within one page or within the part taken of it";
        Err(self.fault("vector-range", &deed, label, help))
    }
}
