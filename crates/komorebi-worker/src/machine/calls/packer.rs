//! The pack processor, and the hand-over of registers between it and the math processor.
//!
//! On a card, unpack and math go on while pack waits for room. Here compute is one fiber, so its
//! pack-side calls go into a queue, which runs as far as it can after each of them and after each
//! pop. The fiber itself stops only when it needs registers that the packer still holds.

use komorebi_faults::{
    ComputeFault,
    ComputeProcessor::{Math, Pack},
    PackLayout, RegisterCall, Verb,
};
use komorebi_tile::{FACE, Format, TILE};

use crate::{
    machine::{
        call::{Call, Step},
        state::{COMPUTE, Dram, L1, Need, PackerTask, Packing, Scratch, Status},
        timing,
    },
    math::{Tile, face_rows, packer_accumulates},
    protocol,
};

impl Call<'_, '_> {
    #[inline(always)]
    pub(super) fn queue_task(&mut self, task: PackerTask) -> Step {
        if self.core.packer.queue.is_empty() && self.carry_out(task)? {
            return Ok(());
        }
        self.core.packer.queue.push_back((task, self.caller.frames()));
        Ok(())
    }

    /// Runs the queue as far as it goes. Any of the core's kernels may have unblocked it.
    #[inline]
    pub(super) fn run_packer(&mut self) -> Step {
        if self.core.packer.queue.is_empty() { Ok(()) } else { self.run_queue() }
    }

    #[inline(never)]
    fn run_queue(&mut self) -> Step {
        while let Some(&(task, frames)) = self.core.packer.queue.front() {
            let caller = std::mem::replace(&mut self.kernel, COMPUTE);
            let done = self.carry_out(task);
            self.kernel = caller;
            if let Some(fault) = &mut self.core.fault {
                fault.marks[0].frames = frames.to_vec();
            }
            if !done? {
                break;
            }
            self.core.packer.queue.pop_front();
            if self.core.processors[COMPUTE].status == Status::Packer {
                self.core.processors[COMPUTE].wake(0);
            }
        }
        Ok(())
    }

    /// Returns false if the packer has to wait.
    #[inline(always)]
    fn carry_out(&mut self, task: PackerTask) -> Step<bool> {
        let core = &mut *self.core;
        let half = core.packer.half;
        let (ready, cycles) = match task {
            PackerTask::Reserve { cb, pages } => {
                (core.buffer(cb).met(Need::Room { cb, pages }), timing::BUFFER_CALL)
            }
            PackerTask::Wait => (core.compute.halves[half].committed, timing::REGISTER_CALL),
            PackerTask::Push { .. } => (Some(0), timing::BUFFER_CALL),
            PackerTask::Release => (Some(0), timing::REGISTER_CALL),
            PackerTask::Pack { register, cb, address, stride, packing } => {
                let spoiled = core.compute.halves[half].spoiled >> register & 1 != 0;
                if packing.accumulate {
                    self.check_addend(cb, address)?;
                }
                let bytes = self.pack(register, cb, (address, stride), packing);
                if spoiled && stride.is_none() {
                    self.note_spoiled(cb, address..address + bytes);
                }
                let bytes = bytes << u32::from(packing.accumulate);
                (Some(0), timing::PACK_START + u64::from(bytes) / timing::PACK_BYTES_PER_CYCLE)
            }
        };
        let core = &mut *self.core;
        let Some(ready) = ready else { return Ok(false) };
        let now = core.packer.clock.max(ready) + cycles;
        core.record_packer_task(task, ready, now);
        core.packer.clock = now;
        match task {
            PackerTask::Push { cb, pages } => self.push(cb, pages, now + timing::PACK_LATENCY)?,
            PackerTask::Release => {
                core.compute.halves[half].release(now, self.unit);
                core.packer.half = core.compute.next_half(half);
            }
            _ => {}
        }
        Ok(true)
    }

    /// Writes one of the packer's registers to L1, and gives the number of bytes.
    #[inline(never)]
    fn pack(&mut self, register: u32, cb: u32, to: (u32, Option<u32>), packing: Packing) -> u32 {
        let (core, dram) = (&mut *self.core, &self.world.dram);
        let protocol::Buffer { format, tile_rows: rows, .. } = core.buffer(cb).spec;
        let (bytes, mode) = (format.short_tile_bytes(rows), core.compute.mode);
        let half = &mut core.compute.halves[core.packer.half];
        let tile =
            &half.tiles(register..register + 1, rows as usize, false, self.unit)[register as usize];
        let (l1, unit) = (&mut core.l1, &mut *self.unit);
        let mut store = |tile: &Tile| {
            let (address, stride) = to;
            if let Some(stride) = stride {
                return pack_strided(
                    l1,
                    dram,
                    (format, rows),
                    (address, stride),
                    packing.accumulate,
                    |page| {
                        unit.pack(mode, tile, format, rows, packing.accumulate, page);
                    },
                );
            } else if packing.accumulate {
                l1.read(address, bytes, dram);
            }
            unit.pack(
                mode,
                tile,
                format,
                rows,
                packing.accumulate,
                l1.overwrite(address, bytes, dram),
            );
        };
        match packing {
            Packing { relu: None, edge: None, .. } => store(tile),
            _ => with_masks(tile, packing, &mut store),
        }
        bytes
    }

    /// Pauses compute until the packer has nothing left to do.
    pub(super) fn await_packer(&mut self) -> Step {
        if self.core.packer.queue.is_empty() { Ok(()) } else { self.pause(Status::Packer) }
    }

    /// Compute's three processors wait for each other.
    pub fn meet(&mut self) -> Step {
        self.await_packer()?;
        let now = self.clock().max(self.core.compute.math_clock).max(self.core.packer.clock);
        (self.me().clock, self.core.compute.math_clock, self.core.packer.clock) = (now, now, now);
        Ok(())
    }

    pub fn registers_acquire(&mut self) -> Step {
        self.expect_processor(Some(Math))?;
        if self.core.compute.acquired {
            self.report(ComputeFault::RegisterOrder { missing: RegisterCall::Commit })?;
        }
        let compute = &mut self.core.compute;
        let half = &compute.halves[compute.half];
        if half.committed.is_some() {
            return self.pause(Status::Packer);
        }
        compute.math_clock = compute.math_clock.max(half.released) + timing::REGISTER_CALL;
        compute.slack = 0;
        (compute.acquired, compute.setup.stale_edge, compute.setup.has_worked) = (true, true, true);
        Ok(())
    }

    pub fn registers_commit(&mut self) -> Step {
        self.expect_processor(Some(Math))?;
        self.check_sums();
        self.expect_acquired()?;
        let compute = &mut self.core.compute;
        compute.acquired = false;
        compute.math_clock += timing::REGISTER_CALL;
        compute.halves[compute.half].committed = Some(compute.math_clock);
        compute.half = compute.next_half(compute.half);
        self.run_packer()
    }

    pub fn registers_wait(&mut self) -> Step {
        self.expect_processor(Some(Pack))?;
        if std::mem::replace(&mut self.core.packer.waited, true) {
            self.report(ComputeFault::RegisterOrder { missing: RegisterCall::Release })?;
        }
        self.queue_task(PackerTask::Wait)
    }

    pub fn registers_release(&mut self) -> Step {
        self.expect_processor(Some(Pack))?;
        self.expect_waited()?;
        self.check_release()?;
        self.core.packer.waited = false;
        self.queue_task(PackerTask::Release)
    }

    /// Packs to the buffer's next tile since its last push; or, if `how` is 1, to `tile`; or, if it
    /// is 2, to `tile` of a block that is being tilized.
    pub fn pack_tile(&mut self, register: u32, cb: u32, tile: u32, how: u32) -> Step {
        let count = self.core.compute.setup.further_packs + 1;
        self.check_registers(register, count.into())?;
        let buffer = self.buffer(cb)?;
        let (back, first) = (buffer.back, if how == 0 { buffer.packed } else { tile });
        buffer.packed += u32::from(how == 0);
        let layout = if how == 2 { PackLayout::Tilized } else { PackLayout::Tiles };
        for step in 0..count {
            let tile = first.saturating_add(step);
            let address = self.tile_address(Verb::Packs, cb, back, tile)?;
            self.check_pack(cb, tile)?;
            self.expect_packer(cb, layout)?;
            self.queue_pack(register + step, cb, address, None)?;
        }
        Ok(())
    }

    /// Packs to `tile` of a row-major matrix, `width` tiles wide, at the buffer's write pointer.
    pub fn pack_rows(&mut self, register: u32, cb: u32, tile: u32, width: u32) -> Step {
        self.check_registers(register, 1)?;
        let back = self.buffer(cb)?.back;
        self.check_row_width(Verb::Packs, cb, width)?;
        let (address, stride) = self.rows_address(Verb::Packs, cb, back, (tile, width))?;
        let buffer = self.core.buffer(cb);
        let last_row = address - buffer.address(back) + (buffer.spec.tile_rows - 1) * stride;
        let last_page = last_row / buffer.spec.page_bytes;
        self.check_pack(cb, last_page)?;
        self.expect_packer(cb, PackLayout::Rows)?;
        self.queue_pack(register, cb, address, Some(stride))
    }

    fn queue_pack(&mut self, register: u32, cb: u32, address: u32, stride: Option<u32>) -> Step {
        let (packing, format) = (self.core.compute.setup.packing, self.core.buffer(cb).spec.format);
        if packing.accumulate && !packer_accumulates(format) {
            return Err(self.fail(ComputeFault::CannotAccumulate { cb, format }));
        }
        self.check_packed(register, cb)?;
        // Another buffer over the same memory may be filled by a mover.
        let is_plain = stride.is_none() && !packing.accumulate && !self.core.buffer(cb).spec.shared;
        self.note_packed_rows(cb, is_plain && packing.edge.is_none());
        self.core.compute.contents.set_edge(address, packing.edge.filter(|_| is_plain));
        self.queue_task(PackerTask::Pack { register, cb, address, stride, packing })
    }
}

// These two have large frames, which would take every pack's stack out of the host's caches.

/// Calls `store` with a copy of a tile that has the packer's ReLU and edge mask.
#[inline(never)]
fn with_masks(tile: &Tile, packing: Packing, store: &mut dyn FnMut(&Tile)) {
    let mut copy = tile.clone();
    packing.relu.into_iter().for_each(|(low, high)| copy.rectify(low, high));
    packing.edge.into_iter().for_each(|dim| copy.keep_edge(dim));
    store(&copy);
}

/// Lets `pack` make a page, which starts with the old values if it `accumulates`, and spreads that
/// over rows that are `stride` bytes apart.
#[inline(never)]
fn pack_strided(
    l1: &mut L1,
    dram: &Dram,
    (format, rows): (Format, u32),
    (address, stride): (u32, u32),
    accumulates: bool,
    pack: impl FnOnce(&mut Scratch),
) {
    let element = format.short_tile_bytes(1) / TILE as u32;
    let (mut page, length): (Scratch, _) = ([0; _], FACE as u32 * element);
    for (at, row) in face_rows(rows, element, stride).filter(|_| accumulates) {
        let old = l1.read(address + row as u32, length, dram);
        page[at..][..old.len()].copy_from_slice(old);
    }
    pack(&mut page);
    for (at, row) in face_rows(rows, element, stride) {
        let out = l1.overwrite(address + row as u32, length, dram);
        out.copy_from_slice(&page[at..][..length as usize]);
    }
}
