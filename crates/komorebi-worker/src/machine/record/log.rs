//! The recording of a whole launch, and the verdict on each of its stretches.
//!
//! A stretch is a time in which some command is in flight, or else all of a plain launch. When one
//! ends, its cycles are shared out among the things that can limit it.

use std::{mem, sync::Mutex};

use komorebi_faults::Kernel;

use super::wall_times::{SWITCH, WallTimes};
use crate::{
    machine::{
        state::{Core, CoreRecorder, Dram, Entry, KernelRecorder, Recorder, Status},
        timing::{self, NEVER},
    },
    protocol::{
        layout::BANKS,
        recording::{RecordOptions, Recording, SequenceStart, Shares, Span, SpanKind},
    },
};

/// The most that a command and its reports spend on their ways, outside the dispatcher.
const MAX_TRAVEL: u64 = 2000;

#[derive(Clone, Copy, Debug, Default)]
struct Stretch {
    start: u64,
    /// For how long the dispatcher had rested at its start.
    rested: u64,
    commands: u64,
}

#[derive(Debug)]
pub struct Log {
    record: RecordOptions,
    dispatcher: u32,
    stretch: Option<Stretch>,
    in_flight: Vec<Span>,
    kept: u64,
    recording: Recording,
    wall_times: Option<WallTimes>,
}

/// What the cores did in a stretch.
#[derive(Clone, Copy, Debug, Default)]
struct Busiest {
    /// The longest that a core was in handlers.
    inside: u64,
    /// The kernel that spent the most on its own work and transfers.
    kernel: Shares,
    /// The same, summed over the three kernels of its core.
    core: u64,
    /// The longest that a kernel waited for another core.
    signal: u64,
}

fn own(shares: Shares) -> u64 {
    shares.dram + shares.noc + shares.work
}

/// Shares out `cycles`, of which the dispatcher was `busy` for some with its `commands`.
fn share_out(cycles: u64, (busy, commands): (u64, u64), cores: Busiest) -> Shares {
    // Cores that take turns are each in handlers for little of the time, through no fault of dispatch.
    let outside = cycles.saturating_sub(cores.inside).min(busy + commands * MAX_TRAVEL);
    let dispatch = if busy > cores.inside { outside.max(busy).min(cycles) } else { outside };
    let signal = (cycles - dispatch).saturating_sub(cores.core).min(cores.signal);
    let rest = cycles - dispatch - signal;
    let part = |of: u64| u128::from(rest) * u128::from(of) / u128::from(own(cores.kernel).max(1));
    let (dram, noc) = (part(cores.kernel.dram) as u64, part(cores.kernel.noc) as u64);
    Shares { dram, noc, signal, work: rest - dram - noc, dispatch }
}

fn workers(cores: &mut [Mutex<Core>]) -> impl Iterator<Item = &mut CoreRecorder> {
    cores.iter_mut().filter_map(|core| Core::of(core).recorded())
}

impl Log {
    /// Gives a recorder to each core that has kernels, but for the X280's.
    pub fn new(record: RecordOptions, cores: &mut [Mutex<Core>], dispatcher: u32) -> Self {
        let has_kernels = |core: &Core| core.fibers.iter().any(Option::is_some);
        let plain = !has_kernels(Core::at(cores, dispatcher));
        for index in 0..=dispatcher {
            let core = Core::at(cores, index);
            let worker = || CoreRecorder {
                active: plain,
                kernels: [0, 1, 2].map(|kernel| KernelRecorder::new(index, kernel, record)),
                spans: Vec::new(),
                inside: 0,
                inside_until: 0,
            };
            core.recorder = has_kernels(core).then(|| match index == dispatcher {
                true => Recorder::Dispatcher(Box::default()),
                false => Recorder::Worker(Box::new(worker())),
            });
        }
        let (stretch, recording) = (plain.then(Stretch::default), Recording::default());
        let wall_times = record.wall_times.then(|| WallTimes::new(plain));
        Self { record, dispatcher, stretch, in_flight: Vec::new(), kept: 0, recording, wall_times }
    }

    /// Rounds are about to run again.
    pub fn resume(&mut self) {
        self.wall_times.iter_mut().for_each(WallTimes::restart_clock);
    }

    /// A request runs a sequence or, with `None`, has ended.
    pub fn set_start(&mut self, request: u32, start: Option<SequenceStart>) {
        self.wall_times.iter_mut().for_each(|times| times.set_start(request, start));
    }

    fn keep(&mut self, span: Span) {
        let most = match span.kind {
            _ if !self.record.traced => return,
            SpanKind::Wait { .. } | SpanKind::Transfer { .. } => self.record.max_details,
            _ => self.record.max_spans,
        };
        if self.kept < most {
            self.kept += 1;
            self.recording.spans.push(span);
        } else {
            self.recording.dropped += 1;
            self.recording.cut = Some(self.recording.cut.map_or(span.end, |cut| cut.min(span.end)));
        }
    }

    /// Gathers what the cores that ran have seen.
    pub fn end_round(&mut self, cores: &mut [Mutex<Core>], running: &[u32], dram: &Dram) {
        let elapsed = self.wall_times.as_ref().map_or(0, WallTimes::elapsed);
        let mut entries = Vec::new();
        for &index in running {
            match Core::at(cores, index).recorder.as_mut() {
                Some(Recorder::Worker(worker)) => {
                    worker.spans.drain(..).for_each(|it| self.keep(it));
                    self.read_meters(worker);
                }
                Some(Recorder::Dispatcher(dispatcher)) => {
                    entries = mem::take(&mut dispatcher.entries)
                }
                None => {}
            }
        }
        if let Some(times) = &mut self.wall_times {
            times.share_round(elapsed);
            let l1 = &mut Core::at(cores, self.dispatcher).l1;
            for &Entry { sequence, issued, .. } in &entries {
                match issued {
                    Some((header, _)) => times.issue(sequence, header, |at| l1.word(at, dram)),
                    None => times.end(sequence),
                }
            }
        }
        entries.into_iter().for_each(|entry| self.enter(entry, cores));
        self.resume();
    }

    fn read_meters(&mut self, worker: &mut CoreRecorder) {
        let Some(times) = &mut self.wall_times else { return };
        for meter in worker.kernels.iter_mut().filter_map(|kernel| kernel.meter.as_mut()) {
            meter.costs.drain(..).for_each(|(sequence, cost)| times.charge(sequence, cost));
        }
    }

    /// A core sees a command only in a later round than its issue, and is done with it in an earlier
    /// one than its end. So between stretches the cores' counts hold exactly one.
    fn enter(
        &mut self,
        Entry { sequence, time, rested, issued }: Entry,
        cores: &mut [Mutex<Core>],
    ) {
        if let Some((header, group)) = issued {
            if self.stretch.is_none() {
                workers(cores).for_each(|worker| worker.active = true);
            }
            self.stretch.get_or_insert(Stretch { start: time, rested, commands: 0 }).commands +=
                u64::from(header & 0xFF != SWITCH);
            let (core, kind) =
                (self.dispatcher, SpanKind::Command { sequence, header, group, ended: false });
            self.in_flight.push(Span {
                core,
                kernel: Kernel::Reader,
                start: time,
                end: time,
                kind,
            });
            return;
        }
        for mut span in mem::take(&mut self.in_flight) {
            match &mut span.kind {
                SpanKind::Command { sequence: its, ended, .. } if *its == sequence => {
                    *ended = true;
                    self.keep(Span { end: time, ..span });
                }
                _ => self.in_flight.push(span),
            }
        }
        if self.in_flight.is_empty() {
            self.end_stretch(time, Some(rested), cores);
        }
    }

    /// `rested` is the dispatcher's count, if it ended the stretch.
    fn end_stretch(&mut self, end: u64, rested: Option<u64>, cores: &mut [Mutex<Core>]) {
        let Some(stretch) = self.stretch.take() else { return };
        let mut busiest = Busiest::default();
        for worker in workers(cores) {
            worker.active = false;
            busiest.inside = busiest.inside.max(mem::take(&mut worker.inside));
            let kernels = worker.kernels.each_mut().map(|kernel| {
                self.recording.dram_bytes += mem::take(&mut kernel.dram_bytes);
                mem::take(&mut kernel.shares)
            });
            for kernel in kernels {
                busiest.signal = busiest.signal.max(kernel.signal);
                if own(kernel) > own(busiest.kernel) {
                    (busiest.kernel, busiest.core) = (kernel, kernels.map(own).iter().sum());
                }
            }
        }
        let cycles = end.saturating_sub(stretch.start);
        let busy = match rested {
            Some(_) if stretch.commands == 0 => cycles,
            Some(rested) => cycles.saturating_sub(rested - stretch.rested),
            None => 0,
        };
        self.recording.commands += stretch.commands;
        self.recording.shares += share_out(cycles, (busy, stretch.commands), busiest);
    }

    /// Ends whatever is still going on, at the latest time that any kernel has reached.
    fn close(&mut self, cores: &mut [Mutex<Core>]) {
        let latest = |core: &mut Mutex<Core>| [0, 1, 2].map(|it| Core::of(core).progress(it, 0));
        let end = cores.iter_mut().flat_map(latest).max().unwrap_or(0);
        for core in cores.iter_mut().map(Core::of) {
            let stalled = core.packer.queue.front().map(|&(task, _)| task);
            stalled.into_iter().for_each(|task| core.record_packer_task(task, NEVER));
            for kernel in 0..3 {
                let end = match core.processors[kernel].status {
                    Status::Returned | Status::Ready { .. } => core.progress(kernel, 0),
                    _ => end,
                };
                if let (Some(Recorder::Worker(worker)), view) = core.recorder_with_view(kernel) {
                    let body = worker.kernels[kernel].close(&view, end, &mut worker.spans);
                    worker.cover(body);
                    worker.spans.drain(..).for_each(|span| self.keep(span));
                }
            }
        }
        mem::take(&mut self.in_flight).into_iter().for_each(|span| self.keep(Span { end, ..span }));
        self.end_stretch(end, None, cores);
    }

    /// What is new since the last time. With `last`, the launch is over.
    pub fn take(&mut self, cores: &mut [Mutex<Core>], last: bool) -> Recording {
        if last {
            self.close(cores);
        }
        let kernels = workers(cores).flat_map(|worker| &mut worker.kernels);
        let lines = kernels.flat_map(KernelRecorder::take_lines).collect();
        let dram_peak = u64::from(BANKS) * timing::BANK_BYTES_PER_CYCLE;
        let activities = self.wall_times.as_mut().map(WallTimes::take).unwrap_or_default();
        Recording { lines, activities, dram_peak, ..mem::take(&mut self.recording) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_of_a_stretch_add_up_to_it_whatever_the_cores_did() {
        let mut state = 1_u64;
        let mut next = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            state >> 30 >> (state >> 20 & 63).min(34)
        };
        for _ in 0..10_000 {
            let kernel = Shares { dram: next(), noc: next(), work: next(), ..Shares::default() };
            let cores = Busiest { inside: next(), kernel, core: next(), signal: next() };
            let cycles = next();
            let shares = share_out(cycles, (next(), next() % 100), cores);
            assert_eq!(own(shares) + shares.signal + shares.dispatch, cycles);
        }
    }

    #[test]
    fn cores_that_take_turns_are_not_limited_by_dispatch() {
        let kernel = Shares { work: 100_000, ..Shares::default() };
        let cores = Busiest { inside: 100_000, kernel, core: 100_000, signal: 0 };
        let shares = share_out(400_000, (6000, 4), cores);
        assert_eq!((shares.dispatch, shares.work), (14_000, 386_000));
    }
}
