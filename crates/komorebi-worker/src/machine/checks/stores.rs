//! A store by pointer must stay in its buffer, and a producer's in pages that are its own.
//!
//! Nothing says which buffer a pointer was meant for. So a store has overrun one if it lies across
//! the end, or if a loop's steps take it from inside to outside.

use std::ops::Range;

use komorebi_faults::{BufferFault, Code};

use crate::machine::{
    call::{Call, Step},
    state::{Buffer, COMPUTE, Stores},
};

/// A longer step is not taken for a loop's.
const MAX_STEP: u32 = 4096;

impl Buffer {
    /// Whether the consumer may be using a page, for all that the producer has heard.
    fn is_consumers(&self, page: u32, heard: u64) -> bool {
        !self.within(page * self.spec.page_bytes, 1, self.back, self.room())
            && self.changed_hands(page) > heard
    }
}

impl Call<'_, '_> {
    #[inline(always)]
    pub fn check_store(&mut self, bytes: &Range<u32>) -> Step {
        let Stores { page, at_edge, .. } = &self.core.processors[self.kernel].stores;
        if bytes.start < page.start || page.end < bytes.end {
            if bytes.start >= self.core.program_end && at_edge.is_none() {
                return Ok(());
            }
            self.check_new_page(bytes)?;
        }
        let stores = &mut self.core.processors[self.kernel].stores;
        let step = bytes.start.wrapping_sub(std::mem::replace(&mut stores.last, bytes.start));
        let next = bytes.start.wrapping_add(step);
        stores.at_edge = (step <= MAX_STEP && next >= stores.page.end && !stores.page.is_empty())
            .then(|| (next, self.caller.frames()));
        Ok(())
    }

    #[inline(never)]
    fn check_new_page(&mut self, bytes: &Range<u32>) -> Step {
        let Stores { last, at_edge, .. } = std::mem::take(&mut self.me().stores);
        self.me().stores.last = last;
        if !self.checks(Code::BufferWindow) {
            return Ok(());
        }
        let runs_on = at_edge.is_some_and(|edge| edge == (bytes.start, self.caller.frames()));
        let Some(buffer) = self.core.buffer_at(if runs_on { last } else { bytes.start }) else {
            return Ok(());
        };
        let (cb, page_bytes, capacity) =
            (buffer.spec.index, buffer.spec.page_bytes, buffer.spec.pages);
        let end = buffer.spec.addresses().end;
        // Such a buffer may lie over only a part of its tensor.
        if bytes.end > end && !buffer.spec.over_tensor {
            let next = self.core.buffer_at(bytes.start.max(end)).map(|it| it.spec.index);
            return self.report(BufferFault::StoreOverruns { cb, capacity, page_bytes, next });
        }
        let pages = buffer.pages_at(bytes.start - buffer.spec.address, bytes.len() as u32);
        let (kernel, usage) = (self.kernel, &buffer.usage);
        let is_shared = buffer.spec.over_tensor || buffer.spec.shared;
        let hands_on = kernel != COMPUTE
            && usage.producer.is_at(kernel)
            && usage.consumer_kernel() != Some(kernel);
        let heard = self.core.processors[kernel].heard;
        let taken =
            pages.clone().find(|&page| hands_on && !is_shared && buffer.is_consumers(page, heard));
        // The padding after the last page counts as a part of it.
        let first = buffer.address(pages.start.min(capacity - 1));
        let (own, asked) = (buffer.back..buffer.back + buffer.room(), usage.reserved.asked);
        let (has_consumer, until) = (
            usage.consumer_kernel().is_some(),
            if pages.end >= capacity { end } else { buffer.address(pages.end) },
        );
        self.me().stores.page = first..until;
        let Some(page) = taken else { return Ok(()) };
        let fault = BufferFault::StoreUnreserved { cb, page, own, page_bytes };
        if has_consumer {
            return self.report_with(fault, asked);
        }
        // The buffer may be mere scratch.
        let finding = self.core.finding(kernel, &self.caller.frames(), fault.into(), asked);
        self.core.buffer(cb).usage.deferred_fault.get_or_insert(finding.into());
        Ok(())
    }
}
