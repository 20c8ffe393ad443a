//! Calls on circular buffers.

use komorebi_faults::{
    BufferFault,
    ComputeProcessor::{Pack, Unpack},
    Verb,
};

use crate::machine::{
    call::{Call, Step},
    state::{Buffer, COMPUTE, Need, PackerTask, Status},
    timing,
};

impl Call<'_, '_> {
    /// The facts are numbered as in `komorebi/primitives/kernel.h`.
    #[inline(always)]
    pub fn buffer_fact(&mut self, cb: u32, fact: u32) -> Step<u32> {
        let kernel = self.kernel;
        let buffer = self.buffer(cb)?;
        let newly_located = matches!(fact, 0 | 1 | 4) && !buffer.usage.located[kernel];
        buffer.usage.located[kernel] |= newly_located;
        let spec = &buffer.spec;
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
        // The body of `km::each` has no hooks, and may use the address, now or for a later page.
        if newly_located && kernel == COMPUTE && self.world.programs[self.core.program].vectors {
            self.core.l1.stop_aliasing(cb, &self.world.dram);
        }
        // Compute may use the page by pointer, so the packer must have made room first.
        if fact == 1 && self.kernel == COMPUTE {
            self.await_packer()?;
        }
        // A pointer that is made from this does not continue an earlier one.
        if matches!(fact, 0 | 1 | 4) {
            self.me().stores.clear();
        }
        self.me().spin.polls = self.polls;
        Ok(answer)
    }

    #[inline(always)]
    fn test(&mut self, cb: u32, need: Need) -> Step<bool> {
        let met = self.buffer(cb)?.met(need);
        let polls = self.polls;
        let me = self.me();
        me.clock = me.clock.max(met.unwrap_or(0));
        me.heard = me.heard.max(met.unwrap_or(0));
        me.tested = met.is_none().then_some(need).or(me.tested.filter(|&tested| tested != need));
        me.spin.polls = polls;
        met.map_or(Ok(false), |_| self.grant(need, true).map(|()| true))
    }

    #[inline(always)]
    pub fn pages_filled(&mut self, cb: u32, pages: u32) -> Step<bool> {
        self.test(cb, Need::Pages { cb, pages })
    }

    #[inline(always)]
    pub fn pages_free(&mut self, cb: u32, pages: u32) -> Step<bool> {
        self.test(cb, Need::Room { cb, pages })
    }

    #[inline(always)]
    fn await_need(&mut self, cb: u32, need: Need) -> Step {
        let Some(time) = self.buffer(cb)?.met(need) else {
            return self.pause(Status::Buffer(need));
        };
        let me = self.me();
        (me.clock, me.heard) = (me.clock.max(time) + timing::BUFFER_CALL, me.heard.max(time));
        self.grant(need, false)
    }

    #[inline(always)]
    pub fn wait_front(&mut self, cb: u32, pages: u32) -> Step {
        self.expect_processor(Some(Unpack))?;
        self.await_need(cb, Need::Pages { cb, pages })
    }

    #[inline(always)]
    pub fn reserve_back(&mut self, cb: u32, pages: u32) -> Step {
        if self.kernel == COMPUTE {
            self.expect_processor(Some(Pack))?;
            self.buffer(cb)?;
            self.queue_task(PackerTask::Reserve { cb, pages })?;
            return self.grant(Need::Room { cb, pages }, false);
        }
        self.await_need(cb, Need::Room { cb, pages })
    }

    #[inline(always)]
    pub fn pop_front(&mut self, cb: u32, pages: u32) -> Step {
        self.expect_processor(Some(Unpack))?;
        let &mut Buffer { front, filled, .. } = self.buffer(cb)?;
        self.check_wrap(Verb::Pops, cb, front, pages)?;
        self.check_pop(cb, pages)?;
        if pages > filled {
            let buffer = self.core.buffer(cb);
            if !buffer.spec.over_tensor {
                return Err(self.fail(BufferFault::PopWithoutPages { cb, pages, filled }));
            }
            // A tensor's pages are there without a push.
            buffer.push(pages - filled, 0);
        }
        self.me().clock += timing::BUFFER_CALL;
        let time = self.clock();
        self.note_popped_sums(cb, pages);
        self.core.buffer(cb).pop(pages, time);
        self.core.buffer_changed(cb);
        self.run_packer()
    }

    #[inline(always)]
    pub fn push_back(&mut self, cb: u32, pages: u32) -> Step {
        let back = self.buffer(cb)?.back;
        self.check_wrap(Verb::Pushes, cb, back, pages)?;
        self.check_push(cb, pages)?;
        let buffer = self.core.buffer(cb);
        buffer.back = if back + pages == buffer.spec.pages { 0 } else { back + pages };
        (buffer.packed, buffer.bound) = (0, 0);
        if self.kernel == COMPUTE {
            self.expect_processor(Some(Pack))?;
            return self.queue_task(PackerTask::Push { cb, pages });
        }
        self.me().clock += timing::BUFFER_CALL;
        self.push(cb, pages, self.clock())
    }

    /// A store to the write pointer if `back`, or else to the read pointer. Returns whether the
    /// address is that of a page. If not, the pointer is left at the buffer's end, from where no
    /// tile can be reached and no step taken.
    pub fn move_pointer(&mut self, cb: u32, back: bool, address: u32) -> Step<bool> {
        let buffer = self.buffer(cb)?;
        let (offset, spec) = (address.wrapping_sub(buffer.spec.address), &buffer.spec);
        let is_page = offset < buffer.bytes() && offset % spec.page_bytes == 0;
        let page = if is_page { offset / spec.page_bytes } else { spec.pages };
        if back {
            // The pointer no longer tells which pages are the kernel's own.
            (buffer.back, buffer.usage.reserved.pages) = (page, spec.pages);
        } else {
            buffer.front = page;
        }
        Ok(is_page)
    }

    /// Makes pages visible to the consumer.
    #[inline(always)]
    pub(super) fn push(&mut self, cb: u32, pages: u32, time: u64) -> Step {
        let free = self.core.buffer(cb).free();
        if pages > free {
            return Err(self.fail(BufferFault::PushWithoutRoom { cb, pages, free }));
        }
        self.note_pushed_bytes(cb, pages);
        self.core.buffer(cb).push(pages, time);
        self.core.buffer_changed(cb);
        Ok(())
    }
}
