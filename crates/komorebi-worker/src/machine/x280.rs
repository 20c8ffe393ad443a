//! The X280 cores. Each is a [`Core`] with one processor, numbered after the dispatcher's.
//!
//! `kmx.h` is C++ over the NoC and the few calls here (`komorebi/emulator/x280`). The cores of a
//! cluster share their globals, and all share regions, so they run one after another while nothing
//! else does.

use std::{io, mem};

use komorebi_faults::Code;

use super::{Call, Core, NAMES, NEVER, Pause, Step, World, processor::Status};
use crate::{
    native::{Fiber, LinkedImage, os::GuardedMemory},
    protocol::{Finding, Group, Mark, layout},
};

/// What only an X280 core has.
#[derive(Debug)]
pub struct X280 {
    /// "core 2 of the thread on cluster 1".
    name: String,
    /// It has failed if it is still running at this time.
    limit: u64,
    /// The region that it waits to use, and whether the kernels have now let go of it.
    wanted: Option<u32>,
    released: bool,
    caches: Vec<GuardedMemory>,
}

impl World {
    /// The X280 core with these NoC coordinates, if the launch has them.
    pub(super) fn x280_at(&self, x: u32, y: u32) -> Option<u32> {
        let first = self.settings.columns * self.settings.rows + 1;
        (self.threads && x == layout::X280_X && y < layout::X280_CORES).then_some(first + y)
    }
}

impl Core {
    /// Makes this a core of a thread. `sibling` is one of the same cluster, if that has one yet.
    pub fn load_thread(
        &mut self,
        group: &Group,
        images: &[LinkedImage],
        sibling: Option<&Self>,
        world: &World,
    ) -> io::Result<()> {
        let (kernel, core) = (&group.kernels[0], self.index - group.first);
        let argument = kernel.args[core as usize][0].to_le_bytes();
        self.l1.overwrite(Self::arguments(0), 4, &world.dram).copy_from_slice(&argument);
        self.processors[0].argument_count = 1;
        self.processors[0].wake(0);
        let sibling = sibling.and_then(|sibling| sibling.fibers[0].as_deref());
        let fiber = Fiber::sharing(&images[kernel.image], sibling, self.l1.base())?;
        self.fibers[0] = Some(Box::new(fiber));
        let cluster = 1 + self.noc.1 / layout::CLUSTER_CORES;
        let name = format!("core {core} of the thread on cluster {cluster}");
        let thread = X280 { name, limit: NEVER, wanted: None, released: false, caches: Vec::new() };
        self.x280 = Some(Box::new(thread));
        Ok(())
    }

    /// After a turn: the region that the kernels must let go of, for it to have another at once.
    pub fn end_thread_turn(&mut self) -> Option<u32> {
        let thread = self.x280.as_mut()?;
        let processor = &self.processors[0];
        let running = matches!(processor.status, Status::Ready { .. });
        if let Some(fault) = &mut self.fault {
            let kernel = format!("the {} on core {}", NAMES[0], self.index);
            fault.title = fault.title.replace(&kernel, &thread.name);
            if fault.title.ends_with("bad pointer") {
                fault.marks[0].text = "this address is not one that the thread has".into();
                fault.help = "check each index against the size that kmx_region() gives".into();
            } else if fault.code == Code::StackOverflow {
                fault.help = "look for a recursion without end, or a large local array; a card \
                              gives each core 32 KiB of stack, so keep data in a region"
                    .into();
            }
        } else if running && processor.clock > thread.limit {
            let frames = self.fibers[0].as_ref().map(|fiber| fiber.backtrace()).unwrap_or_default();
            let text = "it is still running here".into();
            self.fault = Some(Finding {
                code: Code::ThreadDeadline,
                title: format!("{} does not return, and its deadline has passed", thread.name),
                marks: vec![Mark { core: self.index, kernel: 0, frames, text }],
                help: "a long loop must end when kmx_stop_requested() is true, or a card needs a \
                       reset; if the work is meant, raise `Thread::deadline`"
                    .into(),
            });
        }
        thread.wanted.take().inspect(|_| thread.released = true)
    }
}

impl Call<'_, '_> {
    fn thread(&mut self) -> Step<&mut X280> {
        if self.core.x280.is_none() {
            let label = "only a thread can do this".into();
            return Err(self.fault(Code::Crash, "made an X280's call", label, "use km::X280Port"));
        }
        self.core.x280.as_deref_mut().ok_or(Pause)
    }

    pub fn x280_catch_up(&mut self) -> Step {
        self.in_order()
    }

    pub fn x280_limit(&mut self, cycle: u64) -> Step {
        self.thread().map(|thread| thread.limit = cycle)
    }

    /// A pointer to the region at an address of DRAM, of which no core's L1 depends on the bytes.
    pub fn x280_memory(&mut self, address: u32) -> Step<u64> {
        if mem::take(&mut self.thread()?.released) {
            return Ok(
                self.world.dram.bytes.as_ptr().expose_provenance() as u64 + u64::from(address)
            );
        }
        self.in_round()?;
        self.thread()?.wanted = Some(address);
        (self.core.horizon, self.core.far) = (0, 0);
        self.pause(Status::Ready { ordered: false })
    }

    /// A pointer to zeroed memory, which lasts as long as the launch.
    pub fn x280_cache(&mut self, bytes: u64) -> Step<u64> {
        let cache = GuardedMemory::new(bytes as usize).map_err(|error| {
            let label = format!("a copy of {bytes} bytes cannot be made: {error}");
            self.fault(Code::Crash, "has no room for a region", label, "use smaller regions")
        })?;
        let pointer = cache.address as u64;
        self.thread().map(|thread| thread.caches.push(cache)).map(|()| pointer)
    }

    /// `kind` is a `Fault` of `komorebi/emulator/x280/local.h`.
    pub fn x280_fault(&mut self, kind: u32, id: u32) -> Step {
        let id = id.cast_signed();
        Err(match kind {
            0 => {
                let help = "regions count from 0, in the order in which the thread was given them";
                let label = format!("there is no region {id}");
                self.fault(Code::ThreadRegion, "uses a region that it does not have", label, help)
            }
            1 => {
                let help = "check the offset and the length against what kmx_region() gives";
                let label = format!("these bytes run off region {id}");
                self.fault(Code::ThreadRegion, "goes outside a region", label, help)
            }
            _ => {
                let help = "that halts a card's core; align the data, or copy it byte by byte";
                let label = "this address is no multiple of its type's size".into();
                self.fault(Code::ThreadAlignment, "made an unaligned access", label, help)
            }
        })
    }
}
