//! Starts a program on a core: at the launch, and when the core switches to another.

use std::{io, mem};

use komorebi_faults::{Actor, Code};

use super::{
    state::{Buffer, Core, DelayRng, Packer, PrivateRam, Processor, Traffic, World, X280},
    timing::{self, NEVER},
};
use crate::{
    math::Mode,
    native::Fiber,
    protocol::{Group, layout, poison},
};

impl Core {
    /// The launch's programs that have this core, each with its number.
    fn programs<'a>(&self, world: &'a World) -> impl Iterator<Item = (usize, &'a Group)> + use<'a> {
        let core = self.index;
        world.programs.iter().enumerate().filter(move |(_, group)| group.cores().contains(&core))
    }

    /// Gives the core the kernels of all its programs, and starts the first.
    pub fn load(&mut self, world: &World) -> io::Result<()> {
        self.rng = world.settings.seed.map(|seed| DelayRng::new(seed, self.index));
        for kernel in self.programs(world).flat_map(|(_, group)| &group.kernels) {
            let image = &world.images[kernel.image];
            match &mut self.fibers[usize::from(kernel.kernel)] {
                Some(fiber) => fiber.add(image)?,
                none => *none = Some(Box::new(Fiber::new(image, None, self.l1.base())?)),
            }
        }
        if let Some((program, _)) = self.programs(world).next() {
            self.start(program, 0, world);
        }
        Ok(())
    }

    /// Starts the program that the writer has named, if all three kernels have returned.
    pub(super) fn switch(&mut self, world: &World) {
        let Some(returned) = self.returned() else { return };
        let next = self.next_program.take();
        let mut programs = self.programs(world).enumerate();
        let Some((resident, (program, group))) = programs.find(|(_, (it, _))| Some(*it) == next)
        else {
            return;
        };
        for kernel in &group.kernels {
            if let Some(fiber) = &mut self.fibers[usize::from(kernel.kernel)] {
                fiber.restart(resident, &world.images[kernel.image], self.l1.base());
            }
        }
        for processor in &mut self.processors {
            let traffic = Traffic { kept: Default::default(), ..mem::take(&mut processor.traffic) };
            *processor = Processor { traffic, heard: returned, ..Processor::default() };
        }
        let time = returned + timing::RESTART + timing::RESTART_BUFFER * group.buffers.len() as u64;
        self.compute.restart(time);
        self.packer = Packer { clock: time, ..Packer::default() };
        self.l1.forget_buffers();
        self.reads_in_bulk = false;
        self.buffers.clear();
        self.buffer_slots.fill(u8::MAX);
        self.start(program, time, world);
    }

    /// Lays out a program's buffers, semaphores and arguments, and lets its kernels run from `time`.
    fn start(&mut self, program: usize, time: u64, world: &World) {
        let World { settings, dram, images, .. } = world;
        let group @ &Group { fidelity, fp32_registers, precise_bfp8, full_sync, .. } =
            &world.programs[program];
        self.program = program;
        self.compute.mode = Mode { fidelity, fp32_registers, precise_bfp8, exact: settings.exact };
        self.compute.full_sync = full_sync;
        // A debugger and the C library use L1 directly, so for them no page may alias DRAM.
        self.unhooked_access =
            group.kernels.iter().any(|kernel| images[kernel.image].facts().unhooked_access);
        let direct = settings.gdb || self.unhooked_access;
        for spec in &group.buffers {
            let source = dram.poison(spec);
            // The host, or another buffer, would not see a page that is only an alias.
            let tracked =
                !(direct || spec.over_tensor || spec.shared) && self.l1.add_buffer(spec, source);
            if settings.poison && !spec.over_tensor && !(tracked && source.is_some()) {
                let page_bytes = spec.page_bytes as usize;
                let bytes = self.l1.overwrite(spec.address, spec.page_bytes * spec.pages, dram);
                let (first, others) = bytes.split_at_mut(page_bytes);
                poison::fill(first, spec.format, spec.tile_rows);
                others.chunks_mut(page_bytes).for_each(|page| page.copy_from_slice(first));
            }
            // Without poison, a buffer has what the last launch left. `km::each` has no hooks.
            let checked = settings.allowed & Code::UnwrittenData.bit() == 0;
            if checked && settings.poison && !(direct || group.vectors || spec.over_tensor) {
                self.l1.unwritten.add(spec.addresses());
            }
            self.buffer_slots[spec.index as usize] = self.buffers.len() as u8;
            self.buffers.push(Buffer::new(spec.clone()));
        }
        let mut store = |address, word: &u32| {
            self.l1.overwrite(address, 4, dram).copy_from_slice(&word.to_le_bytes());
        };
        (0..).zip(&group.semaphores).for_each(|(id, value)| store(Self::semaphore(id), value));
        self.semaphores = group.semaphores.len() as u32;
        let own = group.buffers.iter().filter(|it| !it.over_tensor).map(|it| it.addresses().end);
        self.program_end = own.fold(layout::L1_FREE, u32::max);
        // The runtime's ports and broadcasts expose a core when they first reach it.
        let is_plain = world.programs.iter().all(|it| it.first != settings.dispatcher());
        let is_exposed = self.semaphores > 0
            || (is_plain
                && world.programs.iter().any(|it| it.cores() != (self.index..self.index + 1)));
        self.shadow.has_runtime = !is_plain;
        self.shadow.restart(is_exposed && !world.unchecked, group.semaphores.len());
        for kernel in &group.kernels {
            let args = &kernel.args[(self.index - group.first) as usize];
            let addresses = (Self::arguments(kernel.kernel.into())..).step_by(4);
            addresses.zip(args).for_each(|(address, word)| store(address, word));
            let processor = &mut self.processors[usize::from(kernel.kernel)];
            processor.argument_count = args.len() as u32;
            processor.wake(time);
        }
        for kernel in &group.kernels {
            let (image, kernel) = (&images[kernel.image], usize::from(kernel.kernel));
            let private = PrivateRam::new(image, kernel);
            if let Some(fiber) = &mut self.fibers[kernel]
                && settings.allowed & Code::StackOverflow.bit() == 0
            {
                fiber.watch_stack(private.stack_bytes(kernel));
            }
            self.processors[kernel].private = private;
        }
    }

    /// Makes this a core of a thread. `sibling` is one of the same cluster, if that has one yet.
    pub fn load_thread(
        &mut self,
        group: &Group,
        sibling: Option<&Self>,
        world: &World,
    ) -> io::Result<()> {
        let (kernel, core) = (&group.kernels[0], self.index - group.first);
        let argument = kernel.args[core as usize][0].to_le_bytes();
        self.l1.overwrite(Self::arguments(0), 4, &world.dram).copy_from_slice(&argument);
        self.processors[0].argument_count = 1;
        self.processors[0].wake(0);
        let sibling = sibling.and_then(|sibling| sibling.fibers[0].as_deref());
        let fiber = Fiber::new(&world.images[kernel.image], sibling, self.l1.base())?;
        self.fibers[0] = Some(Box::new(fiber));
        let cluster = 1 + self.noc.1 / layout::CLUSTER_CORES;
        let actor = Actor::Thread { cluster, core };
        let thread =
            X280 { actor, limit: NEVER, wanted: None, released: false, caches: Vec::new() };
        self.x280 = Some(Box::new(thread));
        Ok(())
    }
}
