//! The recording of a whole launch.
//!
//! A stretch is a time in which some command is in flight, or else all of a plain launch. Its steps
//! are kept until the host asks or there are too many, so that their analysis is seldom part of a
//! wall time.

use std::{mem, sync::Mutex};

use komorebi_faults::Kernel;

use super::{
    analysis::{CoreRecord, Findings, Grid, Piece},
    wall_times::{SWITCH, WallTimes},
};
use crate::{
    machine::{
        state::{Action, COMPUTE, Core, CoreRecorder, Dram, Entry, Recorder, Status, Step},
        timing::NEVER,
    },
    protocol::{
        Settings,
        recording::{Cause, RecordOptions, Recording, SequenceStart, Span, SpanKind},
    },
};

/// A stretch with more steps than this, some 100 MB, is analysed in pieces.
const MAX_STEPS: usize = 1 << 20;
/// What the tracks of a core cost beside their steps, in steps.
const STEPS_PER_CORE: usize = 32;

#[derive(Debug)]
pub struct Log {
    record: RecordOptions,
    grid: Grid,
    /// The stretch that is going on, without what its cores still hold, and how many steps that is.
    stretch: Option<Piece>,
    held: Vec<usize>,
    in_flight: Vec<Span>,
    /// Pieces that have yet to be analysed, and their steps.
    pieces: Vec<Piece>,
    steps: usize,
    findings: Findings,
    kept: u64,
    recording: Recording,
    wall_times: Option<WallTimes>,
}

fn workers(cores: &mut [Mutex<Core>]) -> impl Iterator<Item = &mut CoreRecorder> {
    cores.iter_mut().filter_map(|core| Core::of(core).recorded())
}

impl Log {
    /// Gives a recorder to each core that has kernels, but for the X280's.
    pub fn new(record: RecordOptions, cores: &mut [Mutex<Core>], settings: &Settings) -> Self {
        let grid = Grid { columns: settings.columns, rows: settings.rows };
        let (dispatcher, has_kernels) =
            (grid.cores(), |core: &Core| core.fibers.iter().any(Option::is_some));
        let plain = !has_kernels(Core::at(cores, dispatcher));
        for index in 0..=dispatcher {
            let core = Core::at(cores, index);
            core.recorder = has_kernels(core).then(|| match index == dispatcher {
                true => Recorder::Dispatcher(Box::default()),
                false => Recorder::Worker(Box::new(CoreRecorder::new(index, record, plain))),
            });
        }
        Self {
            record,
            grid,
            stretch: plain.then(Piece::default),
            held: vec![0; dispatcher as usize],
            in_flight: Vec::new(),
            pieces: Vec::new(),
            steps: 0,
            findings: Findings::default(),
            kept: 0,
            recording: Recording::default(),
            wall_times: record.wall_times.then(|| WallTimes::new(plain)),
        }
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
            SpanKind::Wait { .. } | SpanKind::Zone { .. } | SpanKind::Transfer { .. } => {
                self.record.max_details
            }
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
                    self.held[index as usize] = worker.size();
                }
                Some(Recorder::Dispatcher(dispatcher)) => {
                    entries = mem::take(&mut dispatcher.entries)
                }
                None => {}
            }
        }
        if let Some(times) = &mut self.wall_times {
            times.share_round(elapsed);
            let l1 = &mut Core::at(cores, self.grid.cores()).l1;
            for &Entry { sequence, issued, .. } in &entries {
                match issued {
                    Some((header, _)) => times.issue(sequence, header, |at| l1.word(at, dram)),
                    None => times.end(sequence),
                }
            }
        }
        entries.into_iter().for_each(|entry| self.enter(entry, cores));
        if self.held.iter().sum::<usize>() > MAX_STEPS {
            let ends = workers(cores).flat_map(|it| &it.kernels).filter_map(|it| it.track.end());
            let end = ends.max().unwrap_or(0);
            self.stretch =
                self.end_piece(end, cores).map(|start| Piece { start, ..Piece::default() });
        }
        self.resume();
    }

    fn read_meters(&mut self, worker: &mut CoreRecorder) {
        let Some(times) = &mut self.wall_times else { return };
        for meter in worker.kernels.iter_mut().filter_map(|kernel| kernel.meter.as_mut()) {
            meter.costs.drain(..).for_each(|(sequence, cost)| times.charge(sequence, cost));
        }
    }

    /// A core sees a command only in a later round than its issue, and is done with it in an earlier
    /// one than its end. So between stretches the cores' tracks hold exactly one.
    fn enter(&mut self, Entry { sequence, time, issued }: Entry, cores: &mut [Mutex<Core>]) {
        if self.stretch.is_none() && issued.is_some() {
            workers(cores).for_each(|worker| worker.facts.active = true);
            self.stretch = Some(Piece { start: time, ..Piece::default() });
        }
        if let Some(stretch) = self.stretch.as_mut().filter(|_| !self.record.wall_times) {
            let action = issued.map_or(Action::Retire { sequence }, |_| Action::Issue { sequence });
            stretch.dispatcher.push(Step {
                start: 0,
                end: time,
                place: 0,
                cause: Cause::Work,
                action,
            });
            stretch.commands +=
                u64::from(issued.is_some_and(|(header, _)| header & 0xFF != SWITCH));
        }
        if let Some((header, group)) = issued {
            let (core, kind) =
                (self.grid.cores(), SpanKind::Command { sequence, header, group, ended: false });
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
            self.end_piece(time, cores);
            workers(cores).for_each(|worker| worker.facts.active = false);
        }
    }

    /// Takes the steps of the stretch so far from its cores, if there is one. Gives their end.
    fn end_piece(&mut self, end: u64, cores: &mut [Mutex<Core>]) -> Option<u64> {
        let mut piece = self.stretch.take().filter(|_| !self.record.wall_times)?;
        piece.end = end.max(piece.start);
        self.held.fill(0);
        for core in cores.iter_mut().map(Core::of) {
            let index = core.index;
            let Some(worker) = core.recorded().filter(|worker| worker.size() > 0) else { continue };
            self.steps += worker.size() + STEPS_PER_CORE;
            let (tracks, arrivals) = (worker.take_tracks(), mem::take(&mut worker.arrivals));
            let units = mem::take(&mut worker.facts.units);
            if tracks.iter().any(|track| !track.steps.is_empty()) {
                piece.cores.push(CoreRecord { core: index, tracks, arrivals, units });
            }
        }
        let end = piece.end;
        self.pieces.push(piece);
        if self.steps > MAX_STEPS {
            self.analyse();
        }
        Some(end)
    }

    fn analyse(&mut self) {
        self.steps = 0;
        for piece in self.pieces.drain(..) {
            self.findings.add(piece, self.grid, self.record.traced);
        }
    }

    /// Ends whatever is still going on, at the latest time that any kernel has reached.
    fn close(&mut self, cores: &mut [Mutex<Core>], dram: &Dram) {
        let latest = |core: &mut Mutex<Core>| [0, 1, 2].map(|it| Core::of(core).progress(it, 0));
        let end = cores.iter_mut().flat_map(latest).max().unwrap_or(0);
        for core in cores.iter_mut().map(Core::of) {
            let stalled = core.packer.queue.front().map(|&(task, _)| task);
            if let (Some(task), Some(worker)) = (stalled, core.recorded()) {
                worker.kernels[COMPUTE].got_room(task, NEVER);
            }
            for kernel in 0..3 {
                let end = match core.processors[kernel].status {
                    Status::Returned | Status::Ready { .. } => core.progress(kernel, 0),
                    _ => end,
                };
                if let (Some(Recorder::Worker(it)), view) = core.recorder_with_view(kernel, dram) {
                    it.kernels[kernel].close(&view, end, &mut it.facts, &mut it.spans);
                    it.spans.drain(..).for_each(|span| self.keep(span));
                }
            }
        }
        mem::take(&mut self.in_flight).into_iter().for_each(|span| self.keep(Span { end, ..span }));
        self.end_piece(end, cores);
    }

    /// What is new since the last time. With `last`, the launch is over.
    pub fn take(&mut self, cores: &mut [Mutex<Core>], dram: &Dram, last: bool) -> Recording {
        if last {
            self.close(cores, dram);
        }
        self.analyse();
        let Findings { totals, lines, path } = mem::take(&mut self.findings);
        let kernels = workers(cores).flat_map(|worker| &mut worker.kernels);
        Recording {
            totals,
            lines: lines.into_costs(),
            path: path.into_costs(),
            zones: kernels.flat_map(|kernel| kernel.zone_names.drain()).collect(),
            activities: self.wall_times.as_mut().map(WallTimes::take).unwrap_or_default(),
            ..mem::take(&mut self.recording)
        }
    }
}
