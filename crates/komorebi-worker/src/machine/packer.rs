//! The pack processor, and the hand-over of registers between it and the math processor.
//!
//! On a card, unpack and math go on while pack waits for room. Here compute is one fiber, so its
//! pack-side calls go into a queue, which runs as far as it can after each of them and after each
//! pop. The fiber itself stops only when it needs registers that the packer still holds.

use std::collections::VecDeque;

use super::{
    COMPUTE, Call, Frames, Step,
    processor::{Need, Status},
    timing,
};
use crate::math::Tile;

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
            Order::Pack { register, cb, address } => {
                let spec = &core.buffer(cb).spec;
                let (format, rows) = (spec.format, spec.tile_rows);
                let bytes = format.short_tile_bytes(rows);
                let out = core.l1.overwrite(address, bytes, &self.world.dram);
                let mode = core.compute.mode;
                let tile = &core.compute.registers(half)[register as usize];
                self.unit.pack(mode, tile, format, rows, false, out);
                (Some(0), timing::PACK_START + u64::from(bytes) / timing::PACK_BYTES_PER_CYCLE)
            }
        };
        let Some(ready) = ready else { return Ok(false) };
        let now = core.packer.clock.max(ready) + cycles;
        core.packer.clock = now;
        match order {
            Order::Push { cb, pages } => self.push(cb, pages, now)?,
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

    pub fn registers_acquire(&mut self) -> Step {
        let compute = &mut self.core.compute;
        let half = &compute.halves[compute.half];
        if half.committed.is_some() {
            return self.pause(Status::Packer);
        }
        compute.math_clock = compute.math_clock.max(half.released) + timing::REGISTER_CALL;
        Ok(())
    }

    pub fn registers_commit(&mut self) -> Step {
        let compute = &mut self.core.compute;
        compute.math_clock += timing::REGISTER_CALL;
        compute.halves[compute.half].committed = Some(compute.math_clock);
        compute.half = compute.next_half(compute.half);
        self.run_packer()
    }

    pub fn registers_wait(&mut self) -> Step {
        self.order(Order::Wait)
    }

    pub fn registers_release(&mut self) -> Step {
        self.order(Order::Release)
    }

    /// Packs to the buffer's next tile since its last push, or with `at_tile` to `tile`.
    pub fn pack_tile(&mut self, register: u32, cb: u32, tile: u32, at_tile: bool) -> Step {
        self.check_registers(register, 1)?;
        let buffer = self.buffer(cb)?;
        let (back, tile) = (buffer.back, if at_tile { tile } else { buffer.packed });
        buffer.packed += u32::from(!at_tile);
        let address = self.tile_address("packs", cb, back, tile)?;
        self.check_pack(cb, tile)?;
        self.order(Order::Pack { register, cb, address })
    }
}

impl Packer {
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
