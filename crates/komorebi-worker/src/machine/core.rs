//! One core, and the order in which its kernels run: always the one that is furthest behind.

use std::{collections::VecDeque, io, ops::Range, sync::Mutex};

use super::{
    COMPUTE, Dram, Execution, NEVER, World,
    buffer::{Buffer, INDICES},
    checks::{Private, Signals},
    compute::Compute,
    l1::L1,
    noc::{Payload, Transfer},
    packer::Packer,
    processor::{Processor, Status},
    shuffle::Dice,
};
use crate::{
    math::Unit,
    native::{Fiber, LinkedImage, os::Mapping},
    protocol::{Code, Finding, Group, Print, poison},
};

/// Where a card's firmware would keep a core's arguments and semaphores.
const ARGUMENTS: u32 = 0x19000;
const ARGUMENT_BYTES: u32 = 0x800;
const SEMAPHORES: u32 = 0x1B000;

pub struct Core {
    pub(super) index: u32,
    pub(super) noc: (u32, u32),
    pub(super) l1: L1,
    pub(super) processors: [Processor; 3],
    pub(super) fibers: [Option<Box<Fiber>>; 3],
    pub(super) buffers: Vec<Buffer>,
    /// For each index, its place in `buffers`, or a place past their end.
    pub(super) buffer_places: [u8; INDICES],
    pub(super) semaphores: u32,
    /// A kernel of it calls a library function that may load or store in L1 with no hook.
    unhooked_access: bool,
    pub(super) compute: Compute,
    pub(super) packer: Packer,
    /// Writes on their way here, with their times and addresses, earliest first.
    inbox: VecDeque<(u64, u32, Payload)>,
    pub(super) outbox: Vec<Transfer>,
    /// In this slice, nothing that others can see happens at or after this time.
    pub(super) horizon: u64,
    /// How far past a transfer the horizon may lie.
    pub(super) window: u64,
    /// Work that nobody else can see may run on to this time.
    pub(super) far: u64,
    /// The running kernel has stored to L1 by pointer, last at this time.
    pub(super) stored: Option<u64>,
    /// When L1 last changed.
    pub changed: u64,
    /// When something from outside last reached it.
    pub(super) heard: u64,
    pub(super) signals: Signals,
    /// With a schedule seed.
    pub(super) dice: Option<Dice>,
    pub(super) x280: Option<Box<super::x280::X280>>,
    pub(super) recorder: Option<super::record::Recorder>,
    pub fault: Option<Finding>,
    /// The [`Code::bit`] of each warning that it has given.
    pub(super) warned: u128,
    pub warnings: Vec<Finding>,
    pub prints: Vec<(u64, Print)>,
}

impl Core {
    /// A core with no kernels.
    pub fn new(index: u32, noc: (u32, u32), l1: Mapping) -> Self {
        Self {
            index,
            noc,
            l1: L1::new(l1),
            processors: [(); 3].map(|()| Processor::absent()),
            fibers: Default::default(),
            buffers: Vec::new(),
            buffer_places: [u8::MAX; INDICES],
            semaphores: 0,
            unhooked_access: false,
            compute: Compute::new(None),
            packer: Packer::default(),
            inbox: VecDeque::new(),
            outbox: Vec::new(),
            horizon: 0,
            window: 0,
            far: 0,
            stored: None,
            changed: 0,
            heard: 0,
            signals: Signals::default(),
            warned: 0,
            warnings: Vec::new(),
            dice: None,
            x280: None,
            recorder: None,
            fault: None,
            prints: Vec::new(),
        }
    }

    /// A core between rounds, when no thread holds it.
    pub fn of(core: &mut Mutex<Self>) -> &mut Self {
        core.get_mut().expect("the worker aborts on a panic")
    }

    pub fn at(cores: &mut [Mutex<Self>], index: u32) -> &mut Self {
        Self::of(&mut cores[index as usize])
    }

    /// Makes every core copy what it has borrowed from these addresses of DRAM.
    pub fn recall_all(cores: &mut [Mutex<Self>], addresses: &Range<u64>, dram: &Dram) {
        cores.iter_mut().for_each(|core| Self::of(core).l1.recall(addresses, dram));
    }

    pub(super) fn arguments(kernel: usize) -> u32 {
        ARGUMENTS + kernel as u32 * ARGUMENT_BYTES
    }

    pub(super) fn semaphore(id: u32) -> u32 {
        SEMAPHORES + 16 * id
    }

    /// Gives the core its group's kernels, buffers and semaphores.
    pub fn load(&mut self, group: &Group, images: &[LinkedImage], world: &World) -> io::Result<()> {
        let World { settings, dram, .. } = world;
        self.compute = Compute::new(Some(group));
        self.compute.mode.exact = settings.exact;
        self.dice = settings.seed.map(|seed| Dice::new(seed, self.index));
        // A debugger and the C library use L1 directly, so for them no page may stand for DRAM.
        self.unhooked_access =
            group.kernels.iter().any(|kernel| images[kernel.image].facts().unhooked_access);
        let direct = settings.gdb || self.unhooked_access;
        for spec in &group.buffers {
            let source = dram.poison(spec);
            let tracked =
                !direct && self.l1.add_buffer(spec.address, spec.page_bytes, spec.pages, source);
            if settings.poison && !(tracked && source.is_some()) {
                let page_bytes = spec.page_bytes as usize;
                let bytes = self.l1.overwrite(spec.address, spec.page_bytes * spec.pages, dram);
                let (first, others) = bytes.split_at_mut(page_bytes);
                poison::fill(first, spec.format, spec.tile_rows);
                others.chunks_mut(page_bytes).for_each(|page| page.copy_from_slice(first));
            }
            self.buffer_places[spec.index as usize] = self.buffers.len() as u8;
            self.buffers.push(Buffer::new(spec.clone()));
        }
        let mut store = |address, word: &u32| {
            self.l1.overwrite(address, 4, dram).copy_from_slice(&word.to_le_bytes());
        };
        (0..).zip(&group.semaphores).for_each(|(id, value)| store(Self::semaphore(id), value));
        self.semaphores = group.semaphores.len() as u32;
        for kernel in &group.kernels {
            let args = &kernel.args[(self.index - group.first) as usize];
            let addresses = (Self::arguments(kernel.kernel.into())..).step_by(4);
            addresses.zip(args).for_each(|(address, word)| store(address, word));
            let processor = &mut self.processors[usize::from(kernel.kernel)];
            processor.argument_count = args.len() as u32;
            processor.wake(0);
        }
        for kernel in &group.kernels {
            let (image, kernel) = (&images[kernel.image], usize::from(kernel.kernel));
            let mut fiber = Fiber::new(image, self.l1.base())?;
            let private = Private::new(image, kernel);
            if settings.allowed & Code::StackOverflow.bit() == 0 {
                fiber.watch_stack(private.stack_bytes(kernel));
            }
            self.processors[kernel].private = private;
            self.fibers[kernel] = Some(Box::new(fiber));
        }
        Ok(())
    }

    /// Charges a kernel cycles. All three of compute's processors run its plain code.
    #[inline]
    pub(super) fn spend(&mut self, kernel: usize, cycles: u64) {
        self.processors[kernel].clock += cycles;
        if kernel == COMPUTE {
            let hidden = cycles.min(self.compute.slack);
            self.compute.slack -= hidden;
            self.compute.math_clock += cycles - hidden;
            self.packer.clock += cycles;
        }
    }

    /// When it next has something to do, give-up limits apart.
    pub fn next(&self) -> u64 {
        let arrival = self.inbox.front().map_or(NEVER, |write| write.0);
        self.processors.iter().map(Processor::next).fold(arrival, u64::min)
    }

    /// Its earliest give-up limit.
    pub fn limit(&self) -> u64 {
        self.processors.iter().map(Processor::limit).fold(NEVER, u64::min)
    }

    /// Wakes the kernels whose limits lie at or before `time`.
    pub fn expire(&mut self, time: u64) {
        for processor in self.processors.iter_mut().filter(|processor| processor.limit() <= time) {
            processor.wake(processor.limit());
        }
    }

    /// When its last kernel returned, if all have.
    pub fn returned(&self) -> Option<u64> {
        let ends =
            self.processors.iter().map(|p| (p.status == Status::Returned).then_some(p.clock));
        ends.into_iter().try_fold(0, |last, end| Some(end?.max(last)))
    }

    pub fn word(&mut self, address: u32, dram: &Dram) -> u32 {
        self.l1.word(address, dram)
    }

    /// Accepts a write from the host.
    pub fn post(&mut self, time: u64, address: u32, bytes: &[u8]) {
        self.deliver(time, address, Payload::of(bytes));
    }

    pub(super) fn deliver(&mut self, time: u64, address: u32, payload: Payload) {
        let place = self.inbox.partition_point(|write| write.0 <= time);
        self.inbox.insert(place, (time, address, payload));
    }

    /// The fabric has timed all that this core sent.
    pub fn end_round(&mut self) {
        for processor in &mut self.processors {
            processor.traffic.untimed = Default::default();
            if let Status::Barrier { kind, noc } = processor.status {
                processor.wake(processor.traffic.done[noc][kind]);
            }
        }
    }

    /// Whether nothing on this core is due before a kernel's next step.
    pub(super) fn is_first(&self, kernel: usize) -> bool {
        let now = self.processors[kernel].clock;
        self.inbox.front().is_none_or(|write| write.0 > now)
            && self.processors.iter().all(|processor| processor.next() >= now)
    }

    pub(super) fn l1_changed(&mut self, time: u64, by: Option<usize>) {
        self.changed = self.changed.max(time);
        let others =
            self.processors.iter_mut().enumerate().filter(|&(kernel, _)| Some(kernel) != by);
        others.for_each(|(_, processor)| processor.l1_changed(time));
    }

    /// Runs the core until its kernels wait for something remote or reach the slice's end.
    pub fn run(&mut self, horizon: u64, window: u64, far: u64, world: &World, unit: &mut Unit) {
        (self.horizon, self.window, self.far) = (horizon, window, far);
        while self.fault.is_none() {
            let due = |processor: &Processor| match processor.status {
                Status::Ready { ordered: false } if processor.clock < far => processor.clock,
                Status::Ready { .. } if processor.clock < self.horizon => processor.clock,
                Status::Parked { until, .. } if until < self.horizon => until,
                _ => NEVER,
            };
            let times = self.processors.iter().map(due).zip(0..);
            let (time, kernel) = times.fold((NEVER, 0), Ord::min);
            if self.inbox.front().is_some_and(|write| write.0 <= time && write.0 < self.horizon) {
                self.receive(&world.dram);
            } else if time == NEVER {
                break;
            } else if self.processors[kernel].limit() == time {
                self.processors[kernel].wake(time);
            } else if let Some(stall @ 1..) = self.dice.as_mut().map(Dice::delay) {
                self.processors[kernel].clock += stall;
            } else {
                self.resume(kernel, world, unit);
            }
        }
        world.window.leave(self.index);
    }

    fn receive(&mut self, dram: &Dram) {
        let (time, address, payload) = self.inbox.pop_front().expect("a write is due");
        let sum;
        let bytes = if let Payload::Increment(amount) = payload {
            sum = self.l1.word(address, dram).wrapping_add(amount).to_le_bytes();
            &sum
        } else {
            payload.bytes()
        };
        self.l1.overwrite(address, bytes.len() as u32, dram).copy_from_slice(bytes);
        self.heard = self.heard.max(time);
        self.l1_changed(time, None);
    }

    fn resume(&mut self, kernel: usize, world: &World, unit: &mut Unit) {
        let mut fiber = self.fibers[kernel].take().expect("a ready processor has a kernel");
        // No hook would take the window for an address that is cast and given to the library.
        if self.unhooked_access {
            world.window.take(self.index);
        }
        let had_given_up = self.processors[kernel].gave_up.is_some();
        if let Err(crash) = fiber.resume(&mut Execution { core: self, world, unit, kernel }) {
            self.fault = Some(self.crashed(kernel, &crash));
        } else if let Some(fault) = self.fault.as_mut().filter(|f| f.marks[0].frames.is_empty()) {
            fault.marks[0].frames = fiber.backtrace();
        } else if !had_given_up && let Some(state) = &mut self.processors[kernel].gave_up {
            state.mark.frames = fiber.backtrace();
        }
        self.fibers[kernel] = Some(fiber);
        if let Some(time) = self.stored.take() {
            self.l1_changed(time, Some(kernel));
        }
    }
}
