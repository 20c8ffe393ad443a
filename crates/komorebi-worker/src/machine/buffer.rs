//! Circular buffers: the queues of pages between the kernels of one core.
//!
//! A kernel may run far ahead of the others, so each page carries the times at which it was filled
//! and freed. A wait that finds its pages there moves its own clock on to that time.

use komorebi_faults::Code;

use super::{
    COMPUTE, Call, Core, Pause, Step,
    checks::Usage,
    count,
    processor::{Need, Status},
    timing,
};
use crate::protocol;

/// Indices that a core has.
pub const INDICES: usize = 64;

#[derive(Debug)]
pub struct Buffer {
    pub spec: protocol::Buffer,
    /// Pages pushed and not popped.
    pub filled: u32,
    /// The consumer's page.
    pub front: u32,
    /// The producer's page. Compute moves it when it asks for a push, which the packer makes later.
    pub back: u32,
    /// Tiles that compute has packed since its last push.
    pub packed: u32,
    /// The page at the back is bound for DRAM, and may be stored straight there.
    pub bound: bool,
    /// For a filled page, when it was pushed; for a free one, when it was popped.
    times: Vec<u64>,
    pub usage: Usage,
}

impl Buffer {
    pub fn new(spec: protocol::Buffer) -> Self {
        let times = vec![0; spec.pages as usize];
        Self {
            spec,
            filled: 0,
            front: 0,
            back: 0,
            packed: 0,
            bound: false,
            times,
            usage: Usage::default(),
        }
    }

    pub fn free(&self) -> u32 {
        self.spec.pages - self.filled
    }

    pub fn address(&self, page: u32) -> u32 {
        self.spec.address + page * self.spec.page_bytes
    }

    /// The page that is `pages` after the front.
    fn after_front(&self, pages: u32) -> usize {
        let page = self.front + pages;
        (if page >= self.spec.pages { page - self.spec.pages } else { page }) as usize
    }

    /// When a need was met, if it is.
    pub fn met(&self, need: Need) -> Option<u64> {
        match need {
            Need::Pages { pages: 0, .. } | Need::Room { pages: 0, .. } => Some(0),
            Need::Pages { pages, .. } => {
                (pages <= self.filled).then(|| self.times[self.after_front(pages - 1)])
            }
            Need::Room { pages, .. } => (pages <= self.free())
                .then(|| self.times[self.after_front(self.filled + pages - 1)]),
        }
    }

    /// There must be room, without wrapping.
    pub fn push(&mut self, pages: u32, time: u64) {
        let first = self.after_front(self.filled);
        self.times[first..][..pages as usize].fill(time);
        self.filled += pages;
    }

    fn pop(&mut self, pages: u32, time: u64) {
        self.times[self.front as usize..][..pages as usize].fill(time);
        self.front = self.after_front(pages) as u32;
        self.filled -= pages;
    }
}

impl Core {
    /// A buffer that is known to exist.
    pub(super) fn buffer(&mut self, cb: u32) -> &mut Buffer {
        &mut self.buffers[self.buffer_places[cb as usize] as usize]
    }

    pub(super) fn buffer_changed(&mut self, cb: u32) {
        self.processors.iter_mut().for_each(|processor| processor.buffer_changed(cb));
    }
}

impl Call<'_, '_> {
    #[inline]
    pub(super) fn buffer(&mut self, cb: u32) -> Step<&mut Buffer> {
        match self.core.buffer_places.get(cb as usize) {
            Some(&place) if usize::from(place) < self.core.buffers.len() => {
                Ok(self.core.buffer(cb))
            }
            _ => Err(self.no_buffer(cb)),
        }
    }

    #[cold]
    fn no_buffer(&mut self, cb: u32) -> Pause {
        let indices: Vec<_> = self.core.buffers.iter().map(|b| b.spec.index.to_string()).collect();
        let label = match indices.is_empty() {
            true => "the program has no buffers".to_owned(),
            false => format!("the program's buffers are {}", indices.join(", ")),
        };
        let help = format!("add a buffer with index {cb} to the program, or use one that it has");
        self.fault(Code::NoBuffer, &format!("uses buffer {cb}, which does not exist"), label, &help)
    }

    /// The facts are numbered as in `komorebi/primitives/kernel.h`.
    pub fn buffer_fact(&mut self, cb: u32, fact: u32) -> Step<u32> {
        let kernel = self.kernel;
        let buffer = self.buffer(cb)?;
        let newly_located = matches!(fact, 0 | 1 | 4) && !buffer.usage.located[kernel];
        buffer.usage.located[kernel] |= newly_located;
        let (spec, start) = (&buffer.spec, buffer.spec.address);
        let answer = match fact {
            0 => buffer.address(buffer.front),
            1 => buffer.address(buffer.back),
            2 => spec.pages - buffer.front,
            3 => spec.pages - buffer.back,
            4 => spec.address,
            5 => spec.page_bytes,
            6 => spec.pages,
            7 => spec.format.code().into(),
            _ => spec.format.short_tile_bytes(spec.tile_rows),
        };
        // The body of `km::each` has no hooks, and may use the address.
        if newly_located && kernel == COMPUTE {
            self.core.l1.copy_poison(start, &self.world.dram);
        }
        // Compute may use the page by pointer, so the packer must have made room first.
        if fact == 1 && self.kernel == COMPUTE {
            self.await_packer()?;
        }
        self.me().spin.polls = self.polls;
        Ok(answer)
    }

    fn test(&mut self, cb: u32, need: Need) -> Step<bool> {
        let met = self.buffer(cb)?.met(need);
        let polls = self.polls;
        let me = self.me();
        me.clock = me.clock.max(met.unwrap_or(0));
        me.tested = met.is_none().then_some(need).or(me.tested.filter(|&tested| tested != need));
        me.spin.polls = polls;
        met.map_or(Ok(false), |_| self.grant(need, true).map(|()| true))
    }

    pub fn pages_filled(&mut self, cb: u32, pages: u32) -> Step<bool> {
        self.test(cb, Need::Pages { cb, pages })
    }

    pub fn pages_free(&mut self, cb: u32, pages: u32) -> Step<bool> {
        self.test(cb, Need::Room { cb, pages })
    }

    fn await_need(&mut self, cb: u32, need: Need) -> Step {
        let Some(time) = self.buffer(cb)?.met(need) else {
            return self.pause(Status::Buffer(need));
        };
        let me = self.me();
        me.clock = me.clock.max(time) + timing::BUFFER_CALL;
        self.grant(need, false)
    }

    pub fn wait_front(&mut self, cb: u32, pages: u32) -> Step {
        self.await_need(cb, Need::Pages { cb, pages })
    }

    pub fn reserve_back(&mut self, cb: u32, pages: u32) -> Step {
        if self.kernel == COMPUTE {
            self.queue_reserve(cb, pages)?;
            return self.grant(Need::Room { cb, pages }, false);
        }
        self.await_need(cb, Need::Room { cb, pages })
    }

    pub fn pop_front(&mut self, cb: u32, pages: u32) -> Step {
        let &mut Buffer { front, filled, .. } = self.buffer(cb)?;
        self.check_wrap("pops", cb, front, pages)?;
        self.check_pop(cb, pages)?;
        if pages > filled {
            let label = format!("pops {}, and {filled} had been pushed", count(pages, "page"));
            let deed = format!("pops pages that buffer {cb} does not hold");
            let help = "wait for the pages first, and pop no more than were waited for";
            return Err(self.fault(Code::BufferUnderflow, &deed, label, help));
        }
        self.me().clock += timing::BUFFER_CALL;
        let time = self.clock();
        self.core.buffer(cb).pop(pages, time);
        self.core.buffer_changed(cb);
        self.run_packer()
    }

    pub fn push_back(&mut self, cb: u32, pages: u32) -> Step {
        let back = self.buffer(cb)?.back;
        self.check_wrap("pushes", cb, back, pages)?;
        self.check_push(cb, pages)?;
        let buffer = self.core.buffer(cb);
        buffer.back = if back + pages == buffer.spec.pages { 0 } else { back + pages };
        (buffer.packed, buffer.bound) = (0, false);
        if self.kernel == COMPUTE {
            return self.queue_push(cb, pages);
        }
        self.me().clock += timing::BUFFER_CALL;
        self.push(cb, pages, self.clock())
    }

    /// Makes pages visible to the consumer.
    pub(super) fn push(&mut self, cb: u32, pages: u32, time: u64) -> Step {
        let free = self.core.buffer(cb).free();
        if pages > free {
            let label = format!("pushes {}, and there is room for {free}", count(pages, "page"));
            let deed = format!("pushes pages that buffer {cb} has no room for");
            let help = "reserve the pages first, and push no more than were reserved";
            return Err(self.fault(Code::BufferOverflow, &deed, label, help));
        }
        self.core.buffer(cb).push(pages, time);
        self.core.buffer_changed(cb);
        Ok(())
    }

    fn check_wrap(&mut self, verb: &str, cb: u32, from: u32, pages: u32) -> Step {
        let capacity = self.core.buffer(cb).spec.pages;
        if pages <= capacity - from {
            return Ok(());
        }
        let label = format!("{verb} {} from page {from} of {capacity}", count(pages, "page"));
        let help = format!(
            "a step may end at the buffer's end but never cross it; give the buffer a multiple of \
             {pages} pages, or take equal steps"
        );
        Err(self.fault(
            Code::BufferWrap,
            &format!("{verb} past the end of buffer {cb}"),
            label,
            &help,
        ))
    }
}
