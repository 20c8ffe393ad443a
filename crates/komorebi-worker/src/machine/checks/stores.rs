//! A store by pointer must stay in its buffer, and a producer's in pages that are its own.
//!
//! Nothing says which buffer a pointer was meant for, and one loop may rightly fill several. So a
//! store has overrun a buffer if it lies across the end, or if the same line's stores leave the buffer
//! for a place where the kernel can have no business: outside all buffers, in one whose address it
//! never asked for, or in pages that hold data which it has not looked at.

use std::ops::Range;

use komorebi_faults::{BufferFault, Code};

use crate::machine::{
    call::{Call, Step},
    state::{Buffer, COMPUTE, StoreRun},
};

/// A longer step is not taken for a loop's.
const MAX_STEP: u32 = 4096;
/// The lines whose stores are followed at one time.
const MAX_RUNS: usize = 8;

impl Buffer {
    /// Whether the consumer may be using a page, for all that the producer has heard.
    fn is_consumers(&self, page: u32, heard: u64) -> bool {
        !self.within(page * self.spec.page_bytes, 1, self.back, self.room())
            && self.changed_hands(page) > heard
    }

    fn holds_data(&self) -> bool {
        self.filled > 0 || (self.usage.fills > 0 && self.usage.reserved.pages > 0)
    }
}

impl Call<'_, '_> {
    #[inline(always)]
    pub fn check_store(&mut self, bytes: &Range<u32>) -> Step {
        let end = self.core.program_end;
        if bytes.start >= end + MAX_STEP || !self.checks(Code::BufferWindow) {
            return Ok(());
        }
        let frames = self.caller.frames();
        let runs = &mut self.me().stores;
        let place = runs.iter().position(|run| run.frames == frames);
        if let Some(run) = place.map(|place| &mut runs[place])
            && run.page.start <= bytes.start
            && bytes.end <= run.page.end
        {
            (run.last, run.is_loop) = (bytes.start, true);
            return Ok(());
        }
        let earlier = place.map(|place| runs.remove(place));
        if runs.len() == MAX_RUNS {
            runs.remove(0);
        }
        let page = self.check_new_page(bytes, earlier)?;
        self.me().stores.push(StoreRun { frames, page, last: bytes.start, is_loop: false });
        Ok(())
    }

    /// Gives the bytes around these in which the same line may store with no further check.
    #[inline(never)]
    fn check_new_page(
        &mut self,
        bytes: &Range<u32>,
        earlier: Option<StoreRun>,
    ) -> Step<Range<u32>> {
        let (kernel, core) = (self.kernel, &*self.core);
        let here = core.buffer_at(bytes.start);
        let is_foreign = here.is_none_or(|buffer| {
            let loaded = core.processors[kernel].spin.loaded;
            let updates = loaded.is_some_and(|it| buffer.spec.addresses().contains(&it));
            !buffer.usage.located[kernel] || (buffer.holds_data() && !updates)
        });
        let near = earlier.filter(|run| run.is_loop && run.last.abs_diff(bytes.start) <= MAX_STEP);
        let left = near.and_then(|run| core.buffer_at(run.last)).filter(|_| is_foreign);
        let is_outside = |buffer: &&Buffer| {
            let own = buffer.spec.addresses();
            // Such a buffer may lie over only a part of its tensor.
            (bytes.start < own.start || own.end < bytes.end) && !buffer.spec.over_tensor
        };
        if let Some(Buffer { spec, .. }) = left.into_iter().chain(here).find(is_outside) {
            let is_before = bytes.start < spec.address;
            let first = if is_before { bytes.start } else { bytes.start.max(spec.addresses().end) };
            let next = core.buffer_at(first).map(|it| it.spec.index);
            let (cb, capacity, page_bytes) = (spec.index, spec.pages, spec.page_bytes);
            let fault = BufferFault::StoreOverruns { cb, capacity, page_bytes, is_before, next };
            return self.report(fault).map(|()| 0..0);
        }
        let Some(buffer @ Buffer { spec, usage, .. }) = here else { return Ok(0..0) };
        let pages = buffer.pages_at(bytes.start - spec.address, bytes.len() as u32);
        // The padding after the last page counts as a part of it.
        let end =
            if pages.end >= spec.pages { spec.addresses().end } else { buffer.address(pages.end) };
        let checked = buffer.address(pages.start.min(spec.pages - 1))..end;
        let hands_on = kernel != COMPUTE
            && usage.producer.is_at(kernel)
            && usage.consumer_kernel() != Some(kernel)
            && !(spec.over_tensor || spec.shared);
        let heard = core.processors[kernel].heard;
        let Some(page) = { pages }.find(|&page| hands_on && buffer.is_consumers(page, heard))
        else {
            return Ok(checked);
        };
        let (cb, page_bytes, asked) = (spec.index, spec.page_bytes, usage.reserved.asked);
        let own = buffer.back..buffer.back + buffer.room();
        let fault = BufferFault::StoreUnreserved { cb, page, own, page_bytes };
        if usage.consumer_kernel().is_some() {
            return self.report_with(fault, asked).map(|()| checked);
        }
        // The buffer may be mere scratch.
        let finding = core.finding(kernel, &self.caller.frames(), fault.into(), asked);
        self.core.buffer(cb).usage.deferred_fault.get_or_insert(finding.into());
        Ok(checked)
    }
}
