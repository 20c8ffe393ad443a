//! Which pages of a circular buffer a kernel may use: those that it reserved or waited for.
//!
//! A kernel that has never reserved may fill a buffer once, since the buffer starts empty. That
//! covers a buffer that is only scratch. The pages of a buffer over a tensor hold values from the
//! start, and are not checked. `stores.rs` has stores by pointer, and `l1_races.rs` other cores.

use std::ops::Range;

use komorebi_faults::{BufferFault, Code, L1Use, RaceFault, Verb};
use komorebi_tile::Format;

use super::compute::SAMPLES;
use crate::machine::{
    call::{Call, Step},
    state::{BankAddress, Buffer, COMPUTE, Core, Need, Usage, Window, overlap},
};

/// So many reads into a buffer are compared with its format.
const CHECKED_FILLS: u32 = 4;

impl Core {
    /// A buffer, if its tiles up to `last` from the front are whole pages, and only
    /// `check_shared_tiles` has anything to do for them.
    #[inline(always)]
    pub fn buffer_needing_no_check(&self, cb: u32, last: u64) -> Option<&Buffer> {
        let buffer = self.find_buffer(cb)?;
        let Usage { sampled, waited, .. } = &buffer.usage;
        let pages = waited[COMPUTE].pages.min(buffer.spec.pages - buffer.front);
        (*sampled >= SAMPLES && last < pages.into() && buffer.holds_tiles).then_some(buffer)
    }
}

impl Buffer {
    /// If compute has pushed to the buffer and no other kernel is its consumer: the pages that are
    /// free in the order of compute's calls.
    fn free_for_compute(&self) -> Option<u32> {
        let Usage { producer, consumer, .. } = &self.usage;
        let alone = self.usage.consumer_kernel().is_none_or(|kernel| kernel == COMPUTE);
        let held = producer.total.saturating_sub(consumer.total);
        (producer.is_at(COMPUTE) && alone)
            .then(|| u64::from(self.spec.pages).saturating_sub(held) as u32)
    }
}

impl Call<'_, '_> {
    /// A wait, a reserve or a test has told the kernel that pages are its own.
    #[inline(always)]
    pub fn grant(&mut self, need: Need, tested: bool) -> Step {
        let (Need::Pages { cb, pages } | Need::Room { cb, pages }) = need;
        let (kernel, site) = (self.kernel, (!tested).then(|| self.site()));
        let now = self.clock();
        let usage = &mut self.core.buffer(cb).usage;
        let window = match need {
            Need::Room { .. } => &mut usage.reserved,
            Need::Pages { .. } => &mut usage.waited[kernel],
        };
        window.pages = window.pages.max(pages);
        // A test is nearly always followed by the call itself, whose line will do.
        if site.is_some() {
            (window.asked, window.time) = (site, if pages > 0 { now } else { window.time });
        } else if window.asked.is_none() {
            return self.grant_first(need);
        }
        if let Need::Room { .. } = need {
            return Ok(());
        }
        if usage.deferred_fault.is_some() && usage.producer_kernel() != Some(kernel) {
            return usage.deferred_fault.take().map_or(Ok(()), |finding| self.end_launch(*finding));
        }
        usage.waiters |= 1 << kernel;
        if usage.waiters != 1 << kernel && !tested && pages > 0 {
            return self.check_wait_beside_pops(cb);
        }
        Ok(())
    }

    /// The kernel has waited on a buffer that another may pop.
    #[cold]
    fn check_wait_beside_pops(&mut self, cb: u32) -> Step {
        let (kernel, heard) = (self.kernel, self.me().heard);
        let Buffer { spec, usage: Usage { consumer, .. }, .. } = self.core.buffer(cb);
        match consumer.first {
            Some(pop) if !consumer.is_at(kernel) && consumer.time > heard && !spec.over_tensor => {
                self.report_with(
                    RaceFault::WaitsForOthersPage { cb, other: pop.actor() },
                    Some(pop),
                )
            }
            _ => Ok(()),
        }
    }

    /// The kernel pops a buffer on which another may have waited.
    #[cold]
    fn check_pop_beside_waits(&mut self, cb: u32) -> Step {
        let (kernel, heard, pop) = (self.kernel, self.me().heard, self.site());
        let usage = &self.core.buffer(cb).usage;
        let unheard = |&(other, window): &(usize, &Window)| {
            other != kernel && window.pages > 0 && window.time > heard
        };
        // A kernel that pops too is a second consumer in any case.
        let only = usage.consumer.first.is_none() || usage.consumer.is_at(kernel);
        let wait = usage.waited.iter().enumerate().find(unheard).and_then(|(_, it)| it.asked);
        let Some(wait) = wait.filter(|_| only) else { return Ok(()) };
        let fault = RaceFault::WaitsForOthersPage { cb, other: pop.actor() };
        self.end_if_on(wait.finding(fault.into(), Some(pop)))
    }

    #[cold]
    #[inline(never)]
    fn grant_first(&mut self, need: Need) -> Step {
        self.grant(need, false)
    }

    /// Compute unpacks the page that is `tile` from a buffer's front.
    #[inline]
    pub fn check_unpack(&mut self, cb: u32, tile: u32) -> Step {
        if self.core.buffer(cb).usage.sampled < SAMPLES {
            if let Some(finding) = self.core.buffer(cb).usage.foreign.take() {
                return self.end_launch(*finding);
            }
            self.check_narrowing(cb, tile);
        }
        self.check_shared_tiles(cb, tile..tile + 1)?;
        let Buffer { spec, usage, .. } = self.core.buffer(cb);
        let window = &usage.waited[COMPUTE];
        if tile < window.pages || spec.over_tensor {
            return Ok(());
        }
        let Window { pages: held, asked, .. } = *window;
        self.report_with(BufferFault::UnpackUnwaited { cb, tile, held }, asked)
    }

    /// Compute packs to the page that is `tile` from a buffer's back.
    #[inline]
    pub fn check_pack(&mut self, cb: u32, tile: u32) -> Step {
        let buffer = self.core.buffer(cb);
        if tile < buffer.room() || buffer.spec.over_tensor {
            return Ok(());
        }
        let (held, asked) = (buffer.room(), buffer.usage.reserved.asked);
        // In a buffer of its own, compute may fill pages that it has popped, or work in place when
        // the buffer is full.
        let (free, consumes) =
            (buffer.free_for_compute(), buffer.usage.consumer_kernel().is_some());
        let adds = self.core.compute.setup.packing.accumulate;
        if (consumes || adds) && free.is_some_and(|free| tile < free || free == 0) {
            return Ok(());
        }
        self.report_with(BufferFault::PackUnreserved { cb, tile, held }, asked)
    }

    #[inline(always)]
    pub fn check_wrap(&mut self, verb: Verb, cb: u32, from: u32, pages: u32) -> Step {
        let capacity = self.core.buffer(cb).spec.pages;
        if pages <= capacity - from {
            return Ok(());
        }
        Err(self.fail(BufferFault::StepWraps { verb, cb, from, pages, capacity }))
    }

    /// Makes this kernel the buffer's producer, or with `pops` its consumer, which it is not yet.
    #[cold]
    fn check_role(&mut self, cb: u32, pops: bool) -> Step {
        let (kernel, site, usage) = (self.kernel, self.site(), &mut self.core.buffer(cb).usage);
        let end = if pops { &mut usage.consumer } else { &mut usage.producer };
        let site = *end.first.get_or_insert(site);
        if end.is_at(kernel) {
            return Ok(());
        }
        let (verb, first) = (if pops { Verb::Pops } else { Verb::Pushes }, site.kernel.into());
        self.report_with(BufferFault::SecondKernel { verb, cb, kernel, first }, Some(site))
    }

    /// The pages do not wrap.
    #[inline(always)]
    pub fn check_push(&mut self, cb: u32, pages: u32) -> Step {
        let (kernel, buffer) = (self.kernel, self.core.buffer(cb));
        let pushed = buffer.address(buffer.back)..buffer.address(buffer.back + pages);
        let (room, usage) = (buffer.room(), &mut buffer.usage);
        usage.producer.total += u64::from(pages);
        usage.reserved.pages = usage.reserved.pages.saturating_sub(pages);
        if !usage.producer.is_at(kernel) && pages > 0 {
            self.check_role(cb, false)?;
        }
        if pages > room && !self.core.buffer(cb).spec.over_tensor {
            let Usage { reserved, consumer, .. } = self.core.buffer(cb).usage;
            // A kernel at both ends knows how full the buffer is.
            if !consumer.is_at(kernel) {
                self.report_with(
                    BufferFault::PushUnreserved { cb, pages, held: room },
                    reserved.asked,
                )?;
            }
        }
        self.me().stores.clear();
        if self.core.shadow.exposed {
            self.note_push(cb, pushed.clone())?;
        }
        self.check_landed(pushed, L1Use::Pages { verb: Verb::Pushes, cb, pages })
    }

    #[inline(never)]
    fn note_push(&mut self, cb: u32, pushed: Range<u32>) -> Step {
        self.core.buffer(cb).usage.last_push = Some(self.site());
        for arrival in
            self.core.shadow.arrivals.all.iter_mut().filter(|it| overlap(&it.bytes, &pushed))
        {
            arrival.pushes = arrival.pushes.saturating_add(1);
        }
        // While the packer waits for room, it has not yet packed anything.
        if self.kernel == COMPUTE
            && self.core.buffer(cb).packed > 0
            && self.core.packer.queue.is_empty()
        {
            self.check_shared(pushed, Verb::Packs)?;
        }
        self.tells();
        Ok(())
    }

    /// The pages do not wrap.
    #[inline(always)]
    pub fn check_pop(&mut self, cb: u32, pages: u32) -> Step {
        if self.core.buffer(cb).usage.waiters & !(1 << self.kernel) != 0 && pages > 0 {
            self.check_pop_beside_waits(cb)?;
        }
        if self.core.shadow.exposed {
            self.tells();
        }
        let (kernel, now, buffer) = (self.kernel, self.clock(), self.core.buffer(cb));
        let popped = buffer.address(buffer.front)..buffer.address(buffer.front + pages);
        let usage = &mut buffer.usage;
        let (held, mut known) = (usage.waited[kernel].pages, 0);
        for window in &mut usage.waited {
            (known, window.pages) = (window.pages.max(known), window.pages.saturating_sub(pages));
        }
        usage.consumer.total += u64::from(pages);
        (usage.consumer.time, usage.waiters) = (now, usage.waiters | 1 << kernel);
        if !usage.consumer.is_at(kernel) && pages > 0 {
            self.check_role(cb, true)?;
        }
        if pages > known && !self.core.buffer(cb).spec.over_tensor {
            let Usage { waited, producer, .. } = self.core.buffer(cb).usage;
            if !producer.is_at(kernel) {
                let fault = BufferFault::PopUnwaited { cb, pages, waited: known, held };
                self.report_with(fault, waited[kernel].asked)?;
            }
        }
        self.check_sent(popped, L1Use::Pages { verb: Verb::Pops, cb, pages })
    }

    /// The place among the core's buffers of the one that holds an address, and the offset in it.
    /// With the check off, none does. Nor does one whose memory is not only its own.
    fn holder(&self, address: u32) -> Option<(usize, u32)> {
        if !self.checks(Code::BufferWindow) {
            return None;
        }
        self.core.buffers.iter().enumerate().find_map(|(place, buffer)| {
            let offset = address.wrapping_sub(buffer.spec.address);
            let is_its_own = !(buffer.spec.over_tensor || buffer.spec.shared);
            (offset < buffer.bytes() && is_its_own).then_some((place, offset))
        })
    }

    /// A transfer in a buffer whose address the kernel never asked for has most likely run off the
    /// buffer before, if it holds pages there.
    fn check_neighbour(&mut self, place: usize, verb: Verb, offset: u32, bytes: u32) -> Step {
        let buffer = &self.core.buffers[place];
        let (false, Some(before)) = (buffer.usage.located[self.kernel], place.checked_sub(1))
        else {
            return Ok(());
        };
        let Buffer { spec, usage, .. } = &self.core.buffers[before];
        let waited = usage.waited[self.kernel].pages > 0;
        let Window { pages: held, asked, .. } =
            if waited { usage.waited[self.kernel] } else { usage.reserved };
        if held == 0 || !usage.located[self.kernel] || spec.addresses().end != buffer.spec.address {
            return Ok(());
        }
        let (cb, capacity, page_bytes) = (spec.index, spec.pages, spec.page_bytes);
        let (next, pages) = (buffer.spec.index, buffer.pages_at(offset, bytes));
        let fault =
            BufferFault::Overrun { verb, cb, capacity, page_bytes, held, waited, next, pages };
        self.report_with(fault, asked)
    }

    /// Whether bytes are pages that this kernel has just reserved, or with `waited` waited for. Then
    /// they pass every check of where a transfer may go.
    #[inline]
    pub fn holds_pages(&self, address: u32, bytes: u32, waited: bool) -> bool {
        let holds = |buffer: &&Buffer| address.wrapping_sub(buffer.spec.address) < buffer.bytes();
        let Some(buffer @ Buffer { spec, usage, .. }) = self.core.buffers.iter().find(holds) else {
            return false;
        };
        let (first, pages) = match waited {
            true => (buffer.front, usage.waited[self.kernel].pages),
            false => (buffer.back, usage.reserved.pages),
        };
        let room = u64::from(pages.min(spec.pages - first) * spec.page_bytes);
        u64::from(address.wrapping_sub(buffer.address(first))) + u64::from(bytes) <= room
            && bytes > 0
            && usage.located[self.kernel]
            && (waited || usage.fills >= CHECKED_FILLS)
    }

    /// A read from a tensor will fill these bytes. If they are a whole page of a buffer, the two
    /// should have elements of one size.
    pub fn check_format(&mut self, from: Option<BankAddress>, address: u32, bytes: u32) {
        let Some(spec) = self.core.buffer_at(address).map(|it| it.spec.clone()) else { return };
        self.core.buffer(spec.index).usage.fills +=
            u32::from(self.core.buffer(spec.index).usage.fills < CHECKED_FILLS);
        let Some(tensor) = from.and_then(|from| self.world.dram.tensor(from.address)) else {
            return;
        };
        let tile_bytes = |format: Format| format.short_tile_bytes(spec.tile_rows);
        // Rows of integers often hold raw bytes, such as packed tiles.
        let is_typed = |it: Format| {
            it.is_float() || (it != Format::U8 && tensor.stride == tile_bytes(it).into())
        };
        let Some(format) = tensor
            .format
            .filter(|&it| is_typed(it))
            .filter(|&it| tile_bytes(it) != tile_bytes(spec.format))
        else {
            return;
        };
        if !spec.shared
            && self.checks(Code::BufferFormat)
            && (bytes == spec.page_bytes || u64::from(bytes) == tensor.stride)
        {
            let fault = BufferFault::Foreign { cb: spec.index, own: spec.format, tensor: format };
            let finding = self.core.finding(self.kernel, &self.caller.frames(), fault.into(), None);
            self.core.buffer(spec.index).usage.foreign.get_or_insert(finding.into());
        }
    }

    /// A NoC read will fill these bytes.
    pub fn check_fill(&mut self, address: u32, bytes: u32) -> Step {
        let Some((place, offset)) = self.holder(address) else { return Ok(()) };
        self.check_neighbour(place, Verb::Reads, offset, bytes)?;
        let buffer = &self.core.buffers[place];
        let (room, waited) = (buffer.room(), buffer.usage.waited[self.kernel].pages);
        if buffer.within(offset, bytes, buffer.back, room)
            || buffer.within(offset, bytes, buffer.front, waited)
            || buffer.usage.deferred_fault.is_some()
        {
            return Ok(());
        }
        let (cb, page_bytes) = (buffer.spec.index, buffer.spec.page_bytes);
        let (pages, own) = (buffer.pages_at(offset, bytes), buffer.back..buffer.back + room);
        let fault = BufferFault::ReadUnreserved { cb, pages, own, page_bytes };
        let asked = buffer.usage.reserved.asked;
        if room > 0
            || buffer
                .usage
                .consumer_kernel()
                .is_some_and(|consumer_kernel| consumer_kernel != self.kernel)
        {
            return self.report_with(fault, asked);
        }
        let finding = self.core.finding(self.kernel, &self.caller.frames(), fault.into(), asked);
        self.core.buffers[place].usage.deferred_fault = Some(finding.into());
        Ok(())
    }

    /// A NoC write will send these bytes.
    pub fn check_drain(&mut self, address: u32, bytes: u32) -> Step {
        let Some((place, offset)) = self.holder(address) else { return Ok(()) };
        self.check_neighbour(place, Verb::Sends, offset, bytes)?;
        let buffer = &self.core.buffers[place];
        let (usage, window) = (&buffer.usage, buffer.usage.waited[self.kernel]);
        let within = |window: &Window| buffer.within(offset, bytes, buffer.front, window.pages);
        // A mover that never waits may still be told of pages by the other.
        let told = window.asked.is_none() && usage.producer_kernel() != Some(COMPUTE);
        if told || usage.producer_kernel() == Some(self.kernel) || usage.waited.iter().any(within) {
            return Ok(());
        }
        let (cb, page_bytes) = (buffer.spec.index, buffer.spec.page_bytes);
        let (pages, own) =
            (buffer.pages_at(offset, bytes), buffer.front..buffer.front + window.pages);
        self.report_with(BufferFault::SendUnwaited { cb, pages, own, page_bytes }, window.asked)
    }
}
