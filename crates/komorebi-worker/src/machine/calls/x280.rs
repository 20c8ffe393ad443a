//! The X280 cores. Each is a `Core` with one processor, numbered after the dispatcher's.
//!
//! `kmx.h` is C++ over the NoC and the few calls here (`komorebi/emulator/x280`). The cores of a
//! cluster share their globals, and all share regions, so they run one after another while nothing
//! else does.

use std::mem;

use komorebi_faults::ProcessorFault;

use crate::{
    machine::{
        call::{Call, Pause, Step},
        state::{Status, X280},
    },
    native::os::GuardedMemory,
};

impl Call<'_, '_> {
    fn thread(&mut self) -> Step<&mut X280> {
        if self.core.x280.is_none() {
            return Err(self.fail(ProcessorFault::NotAThread));
        }
        self.core.x280.as_deref_mut().ok_or(Pause)
    }

    pub fn x280_catch_up(&mut self) -> Step {
        self.in_order()
    }

    pub fn x280_limit(&mut self, cycle: u64) -> Step {
        self.thread().map(|thread| thread.limit = cycle)
    }

    /// A pointer to the region at an address of DRAM, once no page of L1 aliases it.
    pub fn x280_memory(&mut self, address: u32) -> Step<u64> {
        if mem::take(&mut self.thread()?.released) {
            return Ok(
                self.world.dram.bytes.as_ptr().expose_provenance() as u64 + u64::from(address)
            );
        }
        self.in_round()?;
        self.thread()?.wanted = Some(address);
        (self.core.horizon, self.core.run_ahead_limit) = (0, 0);
        self.pause(Status::Ready { ordered: false })
    }

    /// A pointer to zeroed memory, which lasts as long as the launch.
    pub fn x280_cache(&mut self, bytes: u64) -> Step<u64> {
        let cache = GuardedMemory::new(bytes as usize)
            .map_err(|error| self.fail(ProcessorFault::NoRoomForRegion { bytes, error }))?;
        let pointer = cache.address as u64;
        self.thread().map(|thread| thread.caches.push(cache)).map(|()| pointer)
    }

    /// `kind` is a `Fault` of `komorebi/emulator/x280/local.h`.
    pub fn x280_fault(&mut self, kind: u32, id: u32) -> Step {
        let id = id.cast_signed();
        Err(self.fail(match kind {
            0 => ProcessorFault::NoRegion { id },
            1 => ProcessorFault::PastRegion { id },
            _ => ProcessorFault::Unaligned,
        }))
    }
}
