//! Which pages of a circular buffer a kernel may use: those that it reserved or waited for.
//!
//! A kernel that has never reserved may fill a buffer once, since the buffer starts empty. That
//! covers a buffer that is only scratch. Loads and stores by pointer are not held to a window, and
//! nor are writes from another core, which may land before the receiver reserves.

use super::{Breach, Spot, narrowing};
use crate::{
    machine::{COMPUTE, Call, Core, NAMES, Step, buffer::Buffer, count, processor::Need},
    protocol::{Code, Finding},
};

/// Pages that a kernel knows to be its own, from the buffer's front or back.
#[derive(Clone, Copy, Debug, Default)]
struct Window {
    pages: u32,
    /// The last call that asked for some.
    asked: Option<Spot>,
}

/// The producer's or the consumer's end.
#[derive(Clone, Copy, Debug, Default)]
pub struct End {
    /// The first push or pop.
    pub first: Option<Spot>,
    /// Pages pushed or popped.
    pub total: u64,
}

#[derive(Debug, Default)]
pub struct Usage {
    /// Movers share it: one may reserve pages and have the other fill some.
    reserved: Window,
    waited: [Window; 3],
    pub producer: End,
    pub consumer: End,
    /// For each kernel, whether it has asked where the buffer is.
    pub located: [bool; 3],
    /// Tiles that have been looked at for the warning of narrowing.
    pub(super) sampled: u32,
    /// A read into pages that had been pushed. It is a fault only if somebody waits for them.
    suspicion: Option<Box<Finding>>,
}

impl Usage {
    /// The kernel that pushes, or else reserves.
    pub fn filler(&self) -> Option<usize> {
        self.producer.first.or(self.reserved.asked).map(|spot| spot.kernel.into())
    }

    /// The kernel that pops, or else waits.
    pub fn drainer(&self) -> Option<usize> {
        let waiter = || self.waited.iter().find_map(|window| window.asked);
        self.consumer.first.or_else(waiter).map(|spot| spot.kernel.into())
    }
}

impl Window {
    /// Marks the call that made it. `verb` is "reserved" or "waited for".
    fn explain(self, breach: Breach, verb: &str) -> Breach {
        match (self.asked, self.pages) {
            (None, _) => breach,
            (Some(spot), 0) => breach.and(spot, format!("the pages {verb} here are used up")),
            (Some(spot), pages) => {
                breach.and(spot, format!("this leaves {} {verb}", count(pages, "page")))
            }
        }
    }
}

impl Buffer {
    /// Pages from the back that the producer knows to be free.
    fn room(&self) -> u32 {
        match self.usage.reserved {
            Window { asked: Some(_), pages } => pages,
            _ => u64::from(self.spec.pages).saturating_sub(self.usage.producer.total) as u32,
        }
    }

    fn bytes(&self) -> u32 {
        self.spec.pages * self.spec.page_bytes
    }

    /// Whether bytes at an offset lie within `pages` pages from page `first`, which may wrap.
    fn within(&self, offset: u32, bytes: u32, first: u32, pages: u32) -> bool {
        let (size, start) = (self.bytes(), first * self.spec.page_bytes);
        let distance = if offset >= start { offset - start } else { offset + size - start };
        pages >= self.spec.pages
            || distance + bytes.min(size - offset) <= pages * self.spec.page_bytes
    }

    /// "page 2 of buffer 0", or "pages 2-3 of buffer 0".
    fn name_bytes(&self, offset: u32, bytes: u32) -> String {
        let last = (offset + bytes.max(1)).min(self.bytes()) - 1;
        let [first, last] = [offset, last].map(|offset| offset / self.spec.page_bytes);
        format!("{} of buffer {}", name_pages(first, last - first + 1), self.spec.index)
    }
}

fn name_pages(first: u32, pages: u32) -> String {
    match pages {
        0 => "none".into(),
        1 => format!("page {first}"),
        _ => format!("pages {first}-{}", first + pages - 1),
    }
}

impl Core {
    /// A buffer, if it exists and `check_unpack` has nothing to do for its tiles up to `last`.
    #[inline]
    pub(in crate::machine) fn quietly_unpacked(&self, cb: u32, last: u64) -> Option<&Buffer> {
        let buffer = self.buffers.get(usize::from(*self.buffer_places.get(cb as usize)?))?;
        let Usage { sampled, waited, .. } = &buffer.usage;
        (*sampled >= narrowing::SAMPLES && last < waited[COMPUTE].pages.into()).then_some(buffer)
    }
}

impl Call<'_, '_> {
    /// A wait, a reserve or a test has told the kernel that pages are its own.
    #[inline]
    pub(in crate::machine) fn grant(&mut self, need: Need, tested: bool) -> Step {
        let (Need::Pages { cb, pages } | Need::Room { cb, pages }) = need;
        let (kernel, usage) = (self.kernel, &self.core.buffer(cb).usage);
        let asked = match need {
            Need::Room { .. } => usage.reserved.asked,
            Need::Pages { .. } => usage.waited[kernel].asked,
        };
        // A test is nearly always followed by the call itself, whose line will do.
        let spot = asked.filter(|_| tested).unwrap_or_else(|| self.spot());
        let usage = &mut self.core.buffer(cb).usage;
        let window = match need {
            Need::Room { .. } => &mut usage.reserved,
            Need::Pages { .. } => &mut usage.waited[kernel],
        };
        *window = Window { pages: window.pages.max(pages), asked: Some(spot) };
        if matches!(need, Need::Pages { .. }) && usage.filler() != Some(kernel) {
            return usage.suspicion.take().map_or(Ok(()), |finding| self.raise(*finding));
        }
        Ok(())
    }

    /// Compute unpacks the page that is `tile` from a buffer's front.
    #[inline]
    pub(in crate::machine) fn check_unpack(&mut self, cb: u32, tile: u32) -> Step {
        if self.core.buffer(cb).usage.sampled < narrowing::SAMPLES {
            self.check_narrowing(cb, tile);
        }
        let window = &self.core.buffer(cb).usage.waited[COMPUTE];
        if tile < window.pages {
            return Ok(());
        }
        let breach = Breach::new(
            format!("unpacks a page of buffer {cb} that it has not waited for"),
            format!("unpacks tile {tile}, with {} waited for", count(window.pages, "page")),
            format!(
                "call cb_wait_front({cb}, {}) first; tiles count from the front, and two waits do \
                 not add up",
                u64::from(tile) + 1
            ),
        );
        let breach = window.explain(breach, "waited for");
        self.broke(Code::BufferWindow, breach)
    }

    /// Compute packs to the page that is `tile` from a buffer's back.
    #[inline]
    pub(in crate::machine) fn check_pack(&mut self, cb: u32, tile: u32) -> Step {
        let buffer = self.core.buffer(cb);
        if tile < buffer.room() {
            return Ok(());
        }
        let breach = Breach::new(
            format!("packs to a page of buffer {cb} that it has not reserved"),
            format!("packs tile {tile}, with {} reserved", count(buffer.room(), "page")),
            format!(
                "call cb_reserve_back({cb}, {}) first; each pack_tile moves on by a page until \
                 the push",
                u64::from(tile) + 1
            ),
        );
        let breach = buffer.usage.reserved.explain(breach, "reserved");
        self.broke(Code::BufferWindow, breach)
    }

    /// Makes this kernel the buffer's producer, or with `pops` its consumer.
    fn check_role(&mut self, cb: u32, pops: bool, pages: u32) -> Step {
        let usage = &mut self.core.buffer(cb).usage;
        let end = if pops { &mut usage.consumer } else { &mut usage.producer };
        end.total += u64::from(pages);
        match end.first {
            _ if pages == 0 => Ok(()),
            Some(first) if usize::from(first.kernel) == self.kernel => Ok(()),
            Some(first) => {
                let (verb, role) = if pops { ("pops", "consumer") } else { ("pushes", "producer") };
                let breach = Breach::new(
                    format!("is a second {role} of buffer {cb}"),
                    format!("the {} {verb} here", NAMES[self.kernel]),
                    format!(
                        "each kernel keeps its own place in a buffer, so on a card the two would \
                         use the same pages; give each {role} its own buffer"
                    ),
                );
                let text = format!("the {} {verb} here", NAMES[usize::from(first.kernel)]);
                self.broke(Code::BufferRoles, breach.and(first, text))
            }
            None => {
                let spot = Some(self.spot());
                let usage = &mut self.core.buffer(cb).usage;
                *(if pops { &mut usage.consumer.first } else { &mut usage.producer.first }) = spot;
                Ok(())
            }
        }
    }

    /// Whether this kernel is a mover that is at one end of a buffer, and so knows how full it is.
    fn is_mover_at(&self, end: End) -> bool {
        self.kernel != COMPUTE && end.first.is_some_and(|at| usize::from(at.kernel) == self.kernel)
    }

    /// The pages do not wrap.
    pub(in crate::machine) fn check_push(&mut self, cb: u32, pages: u32) -> Step {
        let buffer = self.core.buffer(cb);
        let (room, Usage { reserved, consumer, .. }) = (buffer.room(), &buffer.usage);
        let (reserved, consumer) = (*reserved, *consumer);
        let pushed = buffer.address(buffer.back)..buffer.address(buffer.back + pages);
        self.check_role(cb, false, pages)?;
        if pages > room && !self.is_mover_at(consumer) {
            let breach = Breach::new(
                format!("pushes pages of buffer {cb} that it has not reserved"),
                format!("pushes {}, with {room} reserved", count(pages, "page")),
                format!("a push never waits for room; call cb_reserve_back({cb}, {pages}) first"),
            );
            self.broke(Code::BufferOverflow, reserved.explain(breach, "reserved"))?;
        }
        self.core.buffer(cb).usage.reserved.pages = reserved.pages.saturating_sub(pages);
        self.check_landed(pushed, || format!("pushes {} of buffer {cb}", count(pages, "page")))
    }

    /// The pages do not wrap.
    pub(in crate::machine) fn check_pop(&mut self, cb: u32, pages: u32) -> Step {
        let buffer = self.core.buffer(cb);
        let known = buffer.usage.waited.iter().fold(0, |most, window| most.max(window.pages));
        let popped = buffer.address(buffer.front)..buffer.address(buffer.front + pages);
        let producer = buffer.usage.producer;
        self.check_role(cb, true, pages)?;
        if pages > known && !self.is_mover_at(producer) {
            let breach = Breach::new(
                format!("pops pages of buffer {cb} that it has not waited for"),
                format!("pops {}, with {known} waited for", count(pages, "page")),
                format!("a pop never waits for data; call cb_wait_front({cb}, {pages}) first"),
            );
            let window = self.core.buffer(cb).usage.waited[self.kernel];
            self.broke(Code::BufferUnderflow, window.explain(breach, "waited for"))?;
        }
        for window in &mut self.core.buffer(cb).usage.waited {
            window.pages = window.pages.saturating_sub(pages);
        }
        self.check_sent(popped, || format!("pops {} of buffer {cb}", count(pages, "page")))
    }

    /// The place among the core's buffers of the one that holds an address, and the offset in it.
    /// With the check off, none does.
    fn holder(&self, address: u32) -> Option<(usize, u32)> {
        if !self.checks(Code::BufferWindow) {
            return None;
        }
        self.core.buffers.iter().enumerate().find_map(|(place, buffer)| {
            let offset = address.wrapping_sub(buffer.spec.address);
            (offset < buffer.bytes()).then_some((place, offset))
        })
    }

    /// A transfer in a buffer whose address the kernel never asked for has most likely run off the
    /// buffer before, if it holds pages there.
    fn check_neighbour(&mut self, place: usize, verb: &str, offset: u32, bytes: u32) -> Step {
        let buffer = &self.core.buffers[place];
        let (false, Some(before)) = (buffer.usage.located[self.kernel], place.checked_sub(1))
        else {
            return Ok(());
        };
        let Buffer { spec, usage, .. } = &self.core.buffers[before];
        let (window, made) = match usage.waited[self.kernel] {
            waited if waited.pages > 0 => (waited, "waited for"),
            _ => (usage.reserved, "reserved"),
        };
        if window.pages == 0 || !usage.located[self.kernel] {
            return Ok(());
        }
        let breach = Breach::new(
            format!("{verb} past the end of buffer {}", spec.index),
            format!("{verb} {}, which comes next in L1", buffer.name_bytes(offset, bytes)),
            format!(
                "buffer {} holds {} of {} bytes; check the step from one address to the next",
                spec.index,
                count(spec.pages, "page"),
                spec.page_bytes
            ),
        );
        self.broke(Code::BufferWindow, window.explain(breach, made))
    }

    /// Whether bytes are pages that this kernel has just reserved, or with `waited` waited for. Then
    /// they pass every check of where a transfer may go.
    #[inline]
    pub(in crate::machine) fn holds_pages(&self, address: u32, bytes: u32, waited: bool) -> bool {
        self.core.buffers.iter().any(|buffer| {
            let (usage, page_bytes) = (&buffer.usage, buffer.spec.page_bytes);
            let (first, pages) = match waited {
                true => (buffer.front, usage.waited[self.kernel].pages),
                false => (buffer.back, usage.reserved.pages),
            };
            let room = u64::from(pages.min(buffer.spec.pages - first) * page_bytes);
            u64::from(address.wrapping_sub(buffer.address(first))) + u64::from(bytes) <= room
                && bytes > 0
                && usage.located[self.kernel]
        })
    }

    /// A NoC read will fill these bytes.
    pub(in crate::machine) fn check_fill(&mut self, address: u32, bytes: u32) -> Step {
        let Some((place, offset)) = self.holder(address) else { return Ok(()) };
        self.check_neighbour(place, "reads", offset, bytes)?;
        let buffer = &self.core.buffers[place];
        let (room, waited) = (buffer.room(), buffer.usage.waited[self.kernel].pages);
        if buffer.within(offset, bytes, buffer.back, room)
            || buffer.within(offset, bytes, buffer.front, waited)
            || buffer.usage.suspicion.is_some()
        {
            return Ok(());
        }
        let (cb, own) = (buffer.spec.index, name_pages(buffer.back, room));
        let breach = Breach::new(
            format!("reads into a page of buffer {cb} that it has not reserved"),
            format!("fills {}, with {own} reserved", buffer.name_bytes(offset, bytes)),
            format!(
                "reserve, fill from get_write_ptr({cb}) no more than those pages of {} bytes, and \
                 only then push",
                buffer.spec.page_bytes
            ),
        );
        let breach = buffer.usage.reserved.explain(breach, "reserved");
        if room > 0 || buffer.usage.drainer().is_some_and(|drainer| drainer != self.kernel) {
            return self.broke(Code::BufferWindow, breach);
        }
        let finding = breach.at(self.spot(), Code::BufferWindow);
        self.core.buffers[place].usage.suspicion = Some(finding.into());
        Ok(())
    }

    /// A NoC write will send these bytes.
    pub(in crate::machine) fn check_drain(&mut self, address: u32, bytes: u32) -> Step {
        let Some((place, offset)) = self.holder(address) else { return Ok(()) };
        self.check_neighbour(place, "sends", offset, bytes)?;
        let buffer = &self.core.buffers[place];
        let (usage, window) = (&buffer.usage, buffer.usage.waited[self.kernel]);
        let within = |window: &Window| buffer.within(offset, bytes, buffer.front, window.pages);
        // A mover that never waits may still be told of pages by the other.
        let told = window.asked.is_none() && usage.filler() != Some(COMPUTE);
        if told || usage.filler() == Some(self.kernel) || usage.waited.iter().any(within) {
            return Ok(());
        }
        let (cb, own) = (buffer.spec.index, name_pages(buffer.front, window.pages));
        let breach = Breach::new(
            format!("sends a page of buffer {cb} that it has not waited for"),
            format!("sends {}, with {own} waited for", buffer.name_bytes(offset, bytes)),
            format!(
                "wait, send from get_read_ptr({cb}) no more than those pages of {} bytes, flush, \
                 and only then pop",
                buffer.spec.page_bytes
            ),
        );
        self.broke(Code::BufferWindow, window.explain(breach, "waited for"))
    }
}
