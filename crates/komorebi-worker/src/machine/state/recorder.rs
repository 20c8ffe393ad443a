//! One core's part of a recording.

use std::{collections::HashSet, mem};

use super::{
    buffer::INDICES,
    kernel_recorder::{CallKind, CallStart, CoreFacts, CoreView, KernelRecorder},
    packer::PackerTask,
    processor::COMPUTE,
    steps::{Action, Step, Store, Track},
    transfer::TransferKind,
};
use crate::protocol::recording::{Cause, RecordOptions, Span, Unit};

/// A longer store is data, and no kernel's loads are looked at for it.
const MAX_SIGNAL_BYTES: usize = 64;
/// A packer that rests for less than this is running plain C++.
const MAX_PLAIN_GAP: u64 = 200;

#[derive(Debug)]
pub enum Recorder {
    Worker(Box<CoreRecorder>),
    Dispatcher(Box<DispatcherRecorder>),
}

#[derive(Debug)]
pub struct CoreRecorder {
    pub kernels: [KernelRecorder; 3],
    pub facts: CoreFacts,
    pub spans: Vec<Span>,
    /// Its steps use the places of compute's track.
    pub packer: Track,
    pub arrivals: Vec<Store>,
}

/// What the dispatcher does.
#[derive(Debug, Default)]
pub struct DispatcherRecorder {
    /// When it last read its clock, which is what it times commands by.
    now: u64,
    pub entries: Vec<Entry>,
}

/// A command was issued or has ended.
#[derive(Debug)]
pub struct Entry {
    pub sequence: u32,
    pub time: u64,
    /// If it was issued, its header and its group.
    pub issued: Option<(u32, u32)>,
}

impl DispatcherRecorder {
    pub fn see(&mut self, core: &CoreView<'_>, call: CallStart) {
        let (sequence, time) = (call.arguments[0], self.now);
        match call.kind {
            CallKind::Now => self.now = call.start,
            CallKind::Ended => self.entries.push(Entry { sequence, time, issued: None }),
            CallKind::Issued => {
                // It has just sent the command, a `km_command_t`.
                let words = match core.outbox.transfers.last().map(|transfer| transfer.kind) {
                    Some(
                        TransferKind::ToCore { payload, .. }
                        | TransferKind::Multicast { payload, .. },
                    ) => core.outbox.payloads[payload as usize].payload.bytes().as_chunks().0,
                    _ => &[],
                };
                let word = |index: usize| words.get(index).copied().map_or(0, u32::from_le_bytes);
                self.entries.push(Entry { sequence, time, issued: Some((word(1), word(2))) });
            }
            _ => {}
        }
    }
}

impl CoreRecorder {
    /// A `plain` launch has no commands.
    pub fn new(core: u32, record: RecordOptions, plain: bool) -> Self {
        let facts = CoreFacts {
            active: plain,
            ends: [[0; 2]; INDICES],
            signal_words: HashSet::new(),
            packer_end: 0,
            units: [0; 4],
        };
        let kernels = [0, 1, 2].map(|kernel| KernelRecorder::new(core, kernel, record));
        Self { kernels, facts, spans: Vec::new(), packer: Track::default(), arrivals: Vec::new() }
    }

    pub fn see(&mut self, core: &CoreView<'_>, kernel: usize, call: CallStart) {
        self.kernels[kernel].see(core, call, &mut self.facts, &mut self.spans);
    }

    #[cold]
    pub fn arrive(&mut self, arrival: Store) {
        if self.facts.active && self.kernels[0].meter.is_none() {
            if arrival.bytes.len() <= MAX_SIGNAL_BYTES {
                self.facts.signal_words.extend(arrival.bytes.clone().step_by(4));
            }
            self.arrivals.push(arrival);
        }
    }

    /// The packer was free from `free` on, could do a task from `ready` on, and had by `end`.
    #[cold]
    pub fn pack(&mut self, task: PackerTask, [free, ready, end]: [u64; 3]) {
        let compute = &mut self.kernels[COMPUTE];
        let Some(place) = compute.packer_place(task, ready) else { return };
        let (packing, math) = (Cause::Unit { unit: Unit::Packer }, COMPUTE as u8);
        let (cause, action) = match task {
            PackerTask::Reserve { cb, .. } => {
                let track = self.facts.ends[cb as usize % INDICES][1];
                (Cause::Room { cb }, Action::After { track, time: ready })
            }
            PackerTask::Wait => (packing, Action::After { track: math, time: ready }),
            _ => (packing, Action::PLAIN),
        };
        let mut start = self.packer.end().unwrap_or(0);
        if self.packer.steps.is_empty() || free > start + MAX_PLAIN_GAP {
            let time = free.min(compute.track.end().unwrap_or(0));
            let (action, first) = (Action::After { track: math, time }, start.max(compute.began()));
            self.packer.push(Step { start: first, end: free, place, cause: Cause::Work, action });
            start = free;
        }
        self.packer.push(Step { start, end, place, cause, action });
        self.facts.packer_end = end;
        if action == Action::PLAIN {
            self.facts.units[Unit::Packer as usize] += end.saturating_sub(free);
        }
    }

    /// How many records it holds.
    pub fn size(&self) -> usize {
        let steps = self.kernels.iter().map(|kernel| kernel.track.steps.len());
        steps.sum::<usize>() + self.packer.steps.len() + self.arrivals.len()
    }

    /// The tracks of its kernels and of its packer so far.
    pub fn take_tracks(&mut self) -> [Track; 4] {
        let [reader, compute, writer] = self.kernels.each_mut().map(KernelRecorder::take_track);
        let mut packer = mem::take(&mut self.packer);
        if !packer.steps.is_empty() {
            packer.places.clone_from(&compute.places);
        }
        [reader, compute, writer, packer]
    }
}
