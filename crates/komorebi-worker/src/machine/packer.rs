//! The pack processor, and the hand-over of registers between it and the math processor.
//!
//! On a card, unpack and math go on while pack waits for room. Here compute is one fiber, so its
//! pack-side calls go into a queue, which runs as far as it can after each of them and after each
//! pop. The fiber itself stops only when it needs registers that the packer still holds.

use std::collections::VecDeque;

use komorebi_tile::{FACE, TILE};

use super::{
    COMPUTE, Call, Frames, Step,
    checks::Breach,
    compute::Scratch,
    processor::{Need, Status},
    setup::{Layout, Packing},
    timing,
};
use crate::{
    math::{Tile, face_rows, packer_accumulates},
    protocol::Code,
};

#[derive(Clone, Copy, Debug)]
pub enum Order {
    Reserve {
        cb: u32,
        pages: u32,
    },
    Push {
        cb: u32,
        pages: u32,
    },
    /// For math to commit the registers.
    Wait,
    Pack {
        register: u32,
        cb: u32,
        address: u32,
        /// For a tile of a row-major matrix, the bytes from one row to the next.
        stride: Option<u32>,
        packing: Packing,
    },
    Release,
}

#[derive(Debug, Default)]
pub struct Packer {
    pub clock: u64,
    /// What it has not been able to do yet, and where compute asked for it.
    pub queue: VecDeque<(Order, Frames)>,
    /// The half of the registers that it works on.
    half: usize,
    /// Compute's calls are between a wait and its release.
    waited: bool,
}

impl Call<'_, '_> {
    fn order(&mut self, order: Order) -> Step {
        if self.core.packer.queue.is_empty() && self.carry_out(order)? {
            return Ok(());
        }
        self.core.packer.queue.push_back((order, self.caller.frames()));
        Ok(())
    }

    /// Runs the queue as far as it goes. Any of the core's kernels may have unblocked it.
    pub(super) fn run_packer(&mut self) -> Step {
        while let Some(&(order, frames)) = self.core.packer.queue.front() {
            let caller = std::mem::replace(&mut self.kernel, COMPUTE);
            let done = self.carry_out(order);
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

    /// False: it has to wait.
    fn carry_out(&mut self, order: Order) -> Step<bool> {
        let core = &mut *self.core;
        let half = core.packer.half;
        let (ready, cycles) = match order {
            Order::Reserve { cb, pages } => {
                (core.buffer(cb).met(Need::Room { cb, pages }), timing::BUFFER_CALL)
            }
            Order::Wait => (core.compute.halves[half].committed, timing::REGISTER_CALL),
            Order::Push { .. } => (Some(0), timing::BUFFER_CALL),
            Order::Release => (Some(0), timing::REGISTER_CALL),
            Order::Pack { register, cb, address, stride, packing } => {
                let bytes = self.pack(register, cb, (address, stride), packing);
                let bytes = bytes << u32::from(packing.accumulate);
                (Some(0), timing::PACK_START + u64::from(bytes) / timing::PACK_BYTES_PER_CYCLE)
            }
        };
        let core = &mut *self.core;
        let Some(ready) = ready else { return Ok(false) };
        core.record_order(order, ready);
        let now = core.packer.clock.max(ready) + cycles;
        core.packer.clock = now;
        match order {
            Order::Push { cb, pages } => self.push(cb, pages, now + timing::PACK_LATENCY)?,
            Order::Release => {
                let written = std::mem::take(&mut core.compute.halves[half].written);
                let registers = core.compute.registers(half).iter_mut().enumerate();
                for (_, tile) in registers.filter(|(index, _)| written >> index & 1 != 0) {
                    *tile = Tile::ZERO;
                }
                core.compute.halves[half].committed = None;
                core.compute.halves[half].released = now;
                core.packer.half = core.compute.next_half(half);
            }
            _ => {}
        }
        Ok(true)
    }

    /// Writes one of the packer's registers to L1, and gives the number of bytes.
    fn pack(&mut self, register: u32, cb: u32, to: (u32, Option<u32>), packing: Packing) -> u32 {
        let (core, dram, (address, stride)) = (&mut *self.core, &self.world.dram, to);
        let spec = &core.buffer(cb).spec;
        let (format, rows) = (spec.format, spec.tile_rows);
        let (bytes, mode) = (format.short_tile_bytes(rows), core.compute.mode);
        let mut tile = &core.compute.registers(core.packer.half)[register as usize];
        let changed = &mut None;
        if packing.relu.is_some() || packing.edge.is_some() {
            let copy: &mut Tile = changed.insert(tile.clone());
            packing.relu.into_iter().for_each(|(low, high)| copy.rectify(low, high));
            packing.edge.into_iter().for_each(|dim| copy.keep_edge(dim));
            tile = copy;
        }
        let Some(stride) = stride else {
            if packing.accumulate {
                core.l1.read(address, bytes, dram);
            }
            let out = core.l1.overwrite(address, bytes, dram);
            self.unit.pack(mode, tile, format, rows, packing.accumulate, out);
            return bytes;
        };
        let element = format.short_tile_bytes(1) / TILE as u32;
        let (mut page, length): (Scratch, _) = ([0; _], FACE as u32 * element);
        for (at, row) in face_rows(rows, element, stride).filter(|_| packing.accumulate) {
            let old = core.l1.read(address + row as u32, length, dram);
            page[at..][..old.len()].copy_from_slice(old);
        }
        self.unit.pack(mode, tile, format, rows, packing.accumulate, &mut page);
        for (at, row) in face_rows(rows, element, stride) {
            let out = core.l1.overwrite(address + row as u32, length, dram);
            out.copy_from_slice(&page[at..][..length as usize]);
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

    pub(super) fn queue_reserve(&mut self, cb: u32, pages: u32) -> Step {
        self.buffer(cb)?;
        self.order(Order::Reserve { cb, pages })
    }

    pub(super) fn queue_push(&mut self, cb: u32, pages: u32) -> Step {
        self.order(Order::Push { cb, pages })
    }

    #[cold]
    fn out_of_order(&mut self, label: &str, missing: &str) -> Step {
        let help = format!(
            "insert `tile_regs_{missing}();` before this call; the order is acquire, compute, \
             commit, wait, pack, release"
        );
        self.broke(Code::RegisterOrder, Breach::new("uses the registers out of order", label, help))
    }

    #[inline]
    pub(super) fn expect_acquired(&mut self) -> Step {
        if self.core.compute.acquired {
            return Ok(());
        }
        self.out_of_order("math has not acquired the registers", "acquire")
    }

    #[inline]
    pub(super) fn expect_waited(&mut self) -> Step {
        if self.core.packer.waited {
            return Ok(());
        }
        self.out_of_order("pack has not waited for the registers", "wait")
    }

    pub fn registers_acquire(&mut self) -> Step {
        if self.core.compute.acquired {
            self.out_of_order("math still has the registers that it last acquired", "commit")?;
        }
        let compute = &mut self.core.compute;
        let half = &compute.halves[compute.half];
        if half.committed.is_some() {
            return self.pause(Status::Packer);
        }
        compute.math_clock = compute.math_clock.max(half.released) + timing::REGISTER_CALL;
        compute.slack = 0;
        (compute.acquired, compute.setup.stale_edge) = (true, true);
        Ok(())
    }

    pub fn registers_commit(&mut self) -> Step {
        self.expect_acquired()?;
        let compute = &mut self.core.compute;
        compute.acquired = false;
        compute.math_clock += timing::REGISTER_CALL;
        compute.halves[compute.half].committed = Some(compute.math_clock);
        compute.half = compute.next_half(compute.half);
        self.run_packer()
    }

    pub fn registers_wait(&mut self) -> Step {
        if std::mem::replace(&mut self.core.packer.waited, true) {
            self.out_of_order("pack still has the registers that it last waited for", "release")?;
        }
        self.order(Order::Wait)
    }

    pub fn registers_release(&mut self) -> Step {
        self.expect_waited()?;
        self.core.packer.waited = false;
        self.order(Order::Release)
    }

    /// Packs to the buffer's next tile since its last push; or, if `how` is 1, to `tile`; or, if it
    /// is 2, to `tile` of a block that is being tilized.
    pub fn pack_tile(&mut self, register: u32, cb: u32, tile: u32, how: u32) -> Step {
        self.check_registers(register, 1)?;
        let buffer = self.buffer(cb)?;
        let (back, tile) = (buffer.back, if how == 0 { buffer.packed } else { tile });
        buffer.packed += u32::from(how == 0);
        let address = self.tile_address("packs", cb, back, tile)?;
        self.check_pack(cb, tile)?;
        self.expect_packer(cb, if how == 2 { Layout::Tilized } else { Layout::Tiles })?;
        self.order_pack(register, cb, address, None)
    }

    /// Packs to `tile` of a row-major matrix, `width` tiles wide, at the buffer's write pointer.
    pub fn pack_rows(&mut self, register: u32, cb: u32, tile: u32, width: u32) -> Step {
        self.check_registers(register, 1)?;
        let back = self.buffer(cb)?.back;
        let (address, stride) = self.rows_address("packs", cb, back, (tile, width))?;
        let buffer = self.core.buffer(cb);
        let last_row = address - buffer.address(back) + (buffer.spec.tile_rows - 1) * stride;
        let last_page = last_row / buffer.spec.page_bytes;
        self.check_pack(cb, last_page)?;
        self.expect_packer(cb, Layout::Rows)?;
        self.order_pack(register, cb, address, Some(stride))
    }

    fn order_pack(&mut self, register: u32, cb: u32, address: u32, stride: Option<u32>) -> Step {
        let (packing, format) = (self.core.compute.setup.packing, self.core.buffer(cb).spec.format);
        if packing.accumulate && !packer_accumulates(format) {
            let label =
                format!("buffer {cb} holds {format}, and the packer adds only bf16 and f32");
            let help = "keep partial sums in a buffer of bf16 or f32, and insert \
                        `pack_reconfig_l1_acc(0);` before packing to any other";
            return Err(self.fault(
                Code::TileFormat,
                &format!("adds to a tile of {format}"),
                label,
                help,
            ));
        }
        self.order(Order::Pack { register, cb, address, stride, packing })
    }
}

impl Packer {
    /// Whether a push of this buffer is among what it has not been able to do yet.
    pub fn will_push(&self, buffer: u32) -> bool {
        self.queue.iter().any(|(order, _)| matches!(*order, Order::Push { cb, .. } if cb == buffer))
    }

    /// Completes "compute waits for ...", with the place where it asked.
    pub fn obstacle(&self, room: impl Fn(Need) -> String) -> (String, Option<Frames>) {
        match self.queue.front() {
            Some(&(Order::Reserve { cb, pages }, frames)) => {
                (room(Need::Room { cb, pages }), Some(frames))
            }
            Some(&(_, frames)) => ("a tile_regs_commit() that never came".into(), Some(frames)),
            None => ("registers that no tile_regs_release() has freed".into(), None),
        }
    }
}
