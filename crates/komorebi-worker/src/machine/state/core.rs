//! One core: its L1, its buffers and its three processors.

use std::{
    collections::VecDeque,
    ops::Range,
    sync::{Mutex, MutexGuard},
};

use komorebi_faults::{Actor, Code, Fault, Message};
use komorebi_tile::Format;

use super::{
    access::CallSite,
    buffer::{Buffer, INDICES},
    compute::Compute,
    dram::{BankAddress, Dram},
    l1::L1,
    packer::Packer,
    processor::{COMPUTE, Processor},
    recorder::Recorder,
    shadow::L1Shadow,
    shuffle::DelayRng,
    signal::Signals,
    transfer::{Outbox, Packet},
};
use crate::{
    native::{Fiber, os::GuardedMemory},
    protocol::{Finding, Mark, Print},
};

/// Where a card's firmware would keep a core's arguments and semaphores.
const ARGUMENTS: u32 = 0x19000;
const ARGUMENT_BYTES: u32 = 0x800;
const SEMAPHORES: u32 = 0x1B000;

/// Aligned so that two threads' cores share no cache line.
#[repr(align(128))]
pub struct Core {
    pub index: u32,
    pub noc: (u32, u32),
    pub l1: L1,
    /// The launch's program that it runs, and the one to start once that has returned.
    pub program: usize,
    pub next_program: Option<usize>,
    pub processors: [Processor; 3],
    pub fibers: [Option<Box<Fiber>>; 3],
    pub buffers: Vec<Buffer>,
    /// For each index, its place in `buffers`, or a place past their end.
    pub buffer_slots: [u8; INDICES],
    pub semaphores: u32,
    /// A kernel of it calls a library function that may load or store in L1 with no hook.
    pub unhooked_access: bool,
    pub compute: Compute,
    pub packer: Packer,
    /// Writes on their way here, with their times and addresses, earliest first.
    pub inbox: VecDeque<(u64, u32, Packet)>,
    pub outbox: Outbox,
    /// In this slice, nothing that others can see happens at or after this time.
    pub horizon: u64,
    /// How far past a transfer the horizon may lie.
    pub window: u64,
    /// Work that nobody else can see may run on to this time.
    pub run_ahead_limit: u64,
    /// Its last barrier for reads had many, which compute will take long over.
    pub reads_in_bulk: bool,
    /// Compute could run, and has been deferred since the round with this horizon.
    pub deferred: Option<u64>,
    /// The running kernel has stored to L1 by pointer, last at this time and only in these bytes.
    pub stored: Option<(u64, Range<u32>)>,
    /// When L1 last changed.
    pub changed: u64,
    /// In this round a kernel has done more than poll, or something has arrived.
    pub progressed: bool,
    /// The end of the program's own buffers. Sharded tensors and the runtime's memory lie beyond.
    pub program_end: u32,
    pub handover: Handover,
    pub shadow: Box<L1Shadow>,
    pub signals: Box<Signals>,
    /// With a schedule seed.
    pub rng: Option<DelayRng>,
    pub x280: Option<Box<X280>>,
    pub recorder: Option<Recorder>,
    pub fault: Option<Box<Finding>>,
    /// Each kind of warning that it has given, with its program.
    pub warned: Vec<(usize, Code)>,
    pub warnings: Vec<Finding>,
    pub prints: Vec<(u64, Print)>,
}

/// How far the writer has got, for a reader that is already in the next command.
#[derive(Debug, Default)]
pub struct Handover {
    /// The last write barrier that it had passed when a kernel of the core last gave a signal.
    pub written: u64,
    /// The last command in which it used the NoC.
    pub command: u32,
}

/// What only an X280 core has.
#[derive(Debug)]
pub struct X280 {
    /// Its cluster, and its number among the thread's cores.
    pub actor: Actor,
    /// It has failed if it is still running at this time.
    pub limit: u64,
    /// The region that it waits to use, and whether all aliases of that have been copied.
    pub wanted: Option<u32>,
    pub released: bool,
    pub caches: Vec<GuardedMemory>,
}

impl Core {
    /// A core with no kernels.
    pub fn new(index: u32, noc: (u32, u32), mut l1: L1) -> Self {
        l1.forget_buffers();
        Self {
            index,
            noc,
            l1,
            program: 0,
            next_program: None,
            processors: Default::default(),
            fibers: Default::default(),
            buffers: Vec::new(),
            buffer_slots: [u8::MAX; INDICES],
            semaphores: 0,
            unhooked_access: false,
            compute: Compute::default(),
            packer: Packer::default(),
            inbox: VecDeque::new(),
            outbox: Outbox::default(),
            horizon: 0,
            window: 0,
            run_ahead_limit: 0,
            reads_in_bulk: false,
            deferred: None,
            stored: None,
            changed: 0,
            progressed: false,
            program_end: 0,
            handover: Handover::default(),
            shadow: Box::default(),
            signals: Box::default(),
            warned: Vec::new(),
            warnings: Vec::new(),
            rng: None,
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

    /// A core during a round.
    pub fn lock(cores: &[Mutex<Self>], index: u32) -> MutexGuard<'_, Self> {
        cores[index as usize].lock().expect("the worker aborts on a panic")
    }

    pub fn at(cores: &mut [Mutex<Self>], index: u32) -> &mut Self {
        Self::of(&mut cores[index as usize])
    }

    /// The tensor at a place is about to change, so every core copies what it aliases there.
    #[inline]
    pub fn unalias_all(
        cores: &mut [Mutex<Self>],
        place: BankAddress,
        by_kernel: bool,
        dram: &mut Dram,
    ) {
        if let Some((addresses, bits)) = dram.unalias(place, by_kernel) {
            for (_, core) in
                (0..).zip(cores).filter(|&(index, _)| bits & super::dram::core_bit(index) != 0)
            {
                Self::of(core).l1.unalias(&addresses, dram);
            }
        }
    }

    pub fn arguments(kernel: usize) -> u32 {
        ARGUMENTS + kernel as u32 * ARGUMENT_BYTES
    }

    pub fn semaphore(id: u32) -> u32 {
        SEMAPHORES + 16 * id
    }

    /// A buffer that is known to exist.
    #[inline(always)]
    pub fn buffer(&mut self, cb: u32) -> &mut Buffer {
        &mut self.buffers[self.buffer_slots[cb as usize] as usize]
    }

    #[inline]
    pub fn find_buffer(&self, cb: u32) -> Option<&Buffer> {
        self.buffers.get(usize::from(*self.buffer_slots.get(cb as usize)?))
    }

    /// The buffer that holds an address, or the largest of those that share it.
    pub fn buffer_at(&self, address: u32) -> Option<&Buffer> {
        let holders = self.buffers.iter().filter(|it| it.spec.addresses().contains(&address));
        holders.max_by_key(|it| it.spec.addresses().end)
    }

    #[inline(always)]
    pub fn buffer_changed(&mut self, cb: u32) {
        let buffer = &self.buffers[self.buffer_slots[cb as usize] as usize];
        self.processors.iter_mut().for_each(|processor| processor.buffer_changed(buffer));
    }

    /// A card accepts indices that have no buffer, and shipped kernels give some.
    pub fn format_of(&self, cb: u32) -> Option<Format> {
        Some(self.find_buffer(cb)?.spec.format)
    }

    /// Charges a kernel cycles. All three of compute's processors run its plain code.
    #[inline]
    pub fn spend(&mut self, kernel: usize, cycles: u64) {
        self.processors[kernel].clock += cycles;
        if kernel == COMPUTE {
            let hidden = cycles.min(self.compute.slack);
            self.compute.slack -= hidden;
            self.compute.math_clock += cycles - hidden;
            self.packer.clock += cycles;
        }
    }

    pub fn deliver(&mut self, time: u64, address: u32, packet: Packet) {
        let place = self.inbox.partition_point(|write| write.0 <= time);
        self.inbox.insert(place, (time, address, packet));
    }

    /// Whether nothing on this core is due before a kernel's next step.
    pub fn is_first(&self, kernel: usize) -> bool {
        let now = self.processors[kernel].clock;
        self.inbox.front().is_none_or(|write| write.0 > now)
            && self.processors.iter().all(|processor| processor.next() >= now)
    }

    pub fn l1_changed(&mut self, time: u64, bytes: Range<u32>, by: Option<usize>) {
        self.changed = self.changed.max(time);
        if let Some(kernel) = by {
            self.record_store(kernel, time, &bytes);
        }
        let others =
            self.processors.iter_mut().enumerate().filter(|&(kernel, _)| Some(kernel) != by);
        others.for_each(|(_, processor)| processor.l1_changed(time, &bytes));
    }

    pub fn actor(&self, kernel: usize) -> Actor {
        self.x280.as_ref().map_or(Actor::Kernel { core: self.index, kernel }, |thread| thread.actor)
    }

    /// The report of a kernel's fault. With no `frames`, the scheduler adds those of its current call.
    pub fn finding(
        &self,
        kernel: usize,
        frames: &[u32],
        fault: Fault,
        related: Option<CallSite>,
    ) -> Finding {
        finding((self.index, kernel as u8, frames), self.actor(kernel), fault, related)
    }
}

impl CallSite {
    pub fn actor(self) -> Actor {
        Actor::Kernel { core: self.core, kernel: self.kernel.into() }
    }

    pub fn mark(self, text: String) -> Mark {
        Mark { core: self.core, kernel: self.kernel, frames: self.frames.into(), text }
    }

    /// The report of a fault that lies with this call, of any core.
    pub fn finding(self, fault: Fault, related: Option<Self>) -> Finding {
        finding((self.core, self.kernel, &self.frames), self.actor(), fault, related)
    }
}

fn finding(
    (core, kernel, frames): (u32, u8, &[u32]),
    actor: Actor,
    fault: Fault,
    related: Option<CallSite>,
) -> Finding {
    let code = fault.code();
    let Message { title, label, related: text, help } = fault.message(actor);
    let mut marks = vec![Mark { core, kernel, frames: frames.into(), text: label }];
    marks.extend(related.map(|site| site.mark(text)));
    Finding { code, title, marks, help }
}
