//! Runs the steps of a stretch again, with one thing changed, to see how long it would have taken.
//!
//! Each step takes the time of its own that it took, once all that it needs is there. Transfers are
//! timed afresh, so a change that only moves a queue elsewhere gains nothing.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
    mem,
};

use super::{
    graph::{Edge, Graph, Lane, TRACKS},
    network::{Grid, Network, Timed, broadcast},
    usage::{Loads, Page, few_transfers},
};
use crate::{
    machine::{
        fabric::{Queue, latency},
        state::{ATOMICS, Action, READS, SentTransfer, Step, TransferKind, WRITES, WRITES_SENT},
        timing,
    },
    protocol::recording::{BATCH, Cause, Change},
};

/// The most plain C++ before a read that counts as working out its addresses.
const ADDRESSING: u64 = 100;

#[derive(Debug, Default)]
struct Progress {
    /// The new start of its first step, and the new end of each that is done.
    start: u64,
    ends: Vec<u64>,
    /// For each transfer, when its last flit left.
    sent: Vec<u64>,
    /// For each NoC and kind of barrier: when it can pass, and for how long links had held up the last transfer.
    done: [[(u64, u64); 4]; 2],
    /// When its last transfer to a core left.
    last_to_core: u64,
    /// The cycles of plain C++ since its last other step.
    plain: u64,
    /// For [`Change::Broadcast`]: the bytes of shared pages since its last barrier.
    shared_bytes: u32,
    multicasts: Queue,
    /// The lanes that wait for one of its steps.
    waiters: Vec<(u32, usize)>,
    /// How many edges of its next step are known to be met.
    met: usize,
    /// The factor on its handler's work.
    scale: f64,
    /// For [`Change::Batch`]: the steps that are barriers to merge, and the transfers since the last.
    merged: Vec<bool>,
    batched: u32,
    /// Each barrier's step, and the share of its wait that was for links.
    queued: Vec<(usize, f32)>,
}

pub struct Replay<'a> {
    graph: &'a Graph,
    grid: Grid,
    loads: &'a Loads,
    change: Option<Change>,
    lanes: Vec<Progress>,
    network: Network,
    /// When each page that is read only once was there, and for [`Change::Keep`] on which core.
    pages: HashMap<(Page, u32), u64>,
}

impl Progress {
    fn time(&self) -> u64 {
        self.ends.last().copied().unwrap_or(self.start)
    }
}

fn scaled(cycles: u64, scale: f64) -> u64 {
    if scale == 1.0 { cycles } else { (cycles as f64 * scale).round() as u64 }
}

impl<'a> Replay<'a> {
    pub fn run(graph: &'a Graph, grid: Grid, loads: &'a Loads, change: Option<Change>) -> Self {
        let lanes = Vec::with_capacity(graph.lanes.len());
        let (network, pages) = Default::default();
        let mut replay = Self { graph, grid, loads, change, lanes, network, pages };
        for lane in &graph.lanes {
            replay.lanes.push(Progress {
                start: lane.track.steps.first().map_or(graph.start, |step| step.start),
                ends: Vec::with_capacity(lane.track.steps.len()),
                scale: replay.scale(lane, 0),
                merged: if change == Some(Change::Batch) {
                    few_transfers(lane)
                } else {
                    Vec::new()
                },
                ..Progress::default()
            });
        }
        let mut ready = BinaryHeap::from_iter((0..graph.lanes.len()).map(|it| Reverse((0, it))));
        loop {
            while let Some(Reverse((_, lane))) = ready.pop() {
                replay.advance(lane, &mut ready);
            }
            // An edge that was guessed may close a circle. The earliest waiter then goes on without it.
            let next =
                |lane: usize| graph.lanes[lane].track.steps.get(replay.lanes[lane].ends.len());
            let stuck =
                (0..graph.lanes.len()).filter_map(|lane| Some((next(lane)?.end, lane))).min();
            let Some((_, lane)) = stuck else { return replay };
            replay.lanes.iter_mut().for_each(|it| it.waiters.retain(|waiter| waiter.1 != lane));
            replay.lanes[lane].met += 1;
            ready.push(Reverse((0, lane)));
        }
    }

    /// How long the stretch took this time.
    pub fn cycles(&self) -> u64 {
        let lanes = self.lanes.iter().filter(|lane| !lane.ends.is_empty());
        lanes.map(Progress::time).max().unwrap_or(0).saturating_sub(self.graph.start)
    }

    /// The share of a barrier's wait in which its transfers queued on links.
    pub fn queued(&self, lane: usize, step: usize) -> f64 {
        let all = &self.lanes[lane].queued;
        all.binary_search_by_key(&step, |it| it.0).map_or(0.0, |place| all[place].1.into())
    }

    fn scale(&self, lane: &Lane, sequence: u32) -> f64 {
        match self.change {
            Some(Change::Even) => self.loads.to_even(sequence, lane.core),
            Some(Change::MoreCores { .. }) => 0.5,
            _ => 1.0,
        }
    }

    /// Whether the change does away with a step's wait.
    fn is_free(&self, lane: &Lane, step: &Step) -> bool {
        let room = match step.cause {
            Cause::Room { cb } if lane.number != 1 => Some(cb),
            _ => None,
        };
        match self.change {
            Some(Change::Batch) => room.is_some(),
            Some(Change::MorePages { cb }) => room == Some(cb),
            Some(Change::FreeWait { kernel, cause }) => {
                let own = lane.number == kernel as u8 && step.cause == cause;
                own && !step.action.is_own() || room.is_some() && step.cause == cause
            }
            _ => false,
        }
    }

    /// Takes a lane's steps until it must wait, or would issue a transfer before its turn.
    fn advance(&mut self, index: usize, ready: &mut BinaryHeap<Reverse<(u64, usize)>>) {
        let (lane, first) = (&self.graph.lanes[index], self.lanes[index].ends.len());
        for (number, step) in lane.track.steps.iter().enumerate().skip(first) {
            if number > first && matches!(step.action, Action::Send { .. }) {
                ready.push(Reverse((self.lanes[index].time(), index)));
                break;
            }
            let (edges, free) = (lane.edges(number), self.is_free(lane, step));
            let lacks =
                |edge: &Edge| self.lanes[edge.lane as usize].ends.len() <= edge.step as usize;
            let met = self.lanes[index].met;
            if let Some(more) = edges[met..].iter().position(lacks).filter(|_| !free) {
                let edge = edges[met + more];
                self.lanes[index].met += more;
                self.lanes[edge.lane as usize].waiters.push((edge.step, index));
                break;
            }
            let times =
                edges.iter().filter(|_| !free).filter_map(|&it| self.time_of(it, lane.core));
            let start = times.fold(self.lanes[index].time(), u64::max);
            let own = step.end - edges.iter().fold(step.start, |time, edge| time.max(edge.time));
            let own = if free { own.min(timing::BUFFER_CALL) } else { own };
            let end = self.take(index, (number, step), start, own);
            let progress = &mut self.lanes[index];
            progress.ends.push(end);
            progress.met = 0;
            let is_plain = (step.cause, step.action) == (Cause::Work, Action::PLAIN);
            progress.plain = if is_plain { progress.plain + end - start } else { 0 };
        }
        let Progress { waiters, ends, .. } = &mut self.lanes[index];
        let woken = waiters.extract_if(.., |&mut (step, _)| (step as usize) < ends.len());
        ready.extend(woken.map(|(_, lane)| Reverse((0, lane))));
    }

    /// When a kernel of `core` now gets what an edge gave it.
    fn time_of(&self, edge: Edge, core: u32) -> Option<u64> {
        let (lane, giver) =
            (&self.graph.lanes[edge.lane as usize], &self.lanes[edge.lane as usize]);
        let (step, end) = (self.graph.step(edge), *giver.ends.get(edge.step as usize)?);
        let start = (edge.step as usize).checked_sub(1).map_or(giver.start, |it| giver.ends[it]);
        Some(match step.action {
            Action::Send { transfer } if edge.remote => {
                let noc = lane.track.transfers[transfer as usize].noc.into();
                let way = latency(noc, self.grid.node(lane.core), self.grid.node(core));
                giver.sent[transfer as usize] + scaled(way, self.signals())
            }
            _ if edge.time >= step.end => end + (edge.time - step.end),
            Action::Work { .. } => {
                let done =
                    edge.time.saturating_sub(step.start) as f64 / step.cycles().max(1) as f64;
                start + scaled(end - start, done)
            }
            _ => end.saturating_sub(step.end - edge.time).max(start),
        })
    }

    /// The factor on the time of transfers between cores.
    fn signals(&self) -> f64 {
        if self.change == Some(Change::FewerSignals) { 0.5 } else { 1.0 }
    }

    /// Gives the end of a step that can start at `start`, and took `own` cycles once it could.
    fn take(&mut self, index: usize, (number, step): (usize, &Step), start: u64, own: u64) -> u64 {
        let (lane, scale) = (&self.graph.lanes[index], self.lanes[index].scale);
        let is_dram = matches!(step.cause, Cause::Dram { .. });
        match step.action {
            Action::Begin { sequence } => {
                let scale = self.scale(lane, sequence);
                self.lanes[index].scale = scale;
                if lane.number == 1 {
                    self.lanes[index - index % TRACKS + TRACKS - 1].scale = scale;
                }
                start + own
            }
            Action::Issue { .. } | Action::Retire { .. } => start + own,
            Action::Work { unpacking }
                if self.change == Some(Change::Faster { cause: step.cause }) =>
            {
                start + own.div_ceil(2).max(own.min(unpacking.into()))
            }
            Action::Send { transfer: number } => {
                let transfer = lane.track.transfers[number as usize];
                let key = self.key(lane.core, &transfer);
                let (start, scale) = match self.change {
                    Some(Change::FreeDram) if is_dram => (start, 0.0),
                    Some(Change::Keep) if key.is_some_and(|key| self.pages.contains_key(&key)) => {
                        (start - self.lanes[index].plain.min(ADDRESSING), 0.0)
                    }
                    _ => (start, if is_dram { scale } else { scale * self.signals() }),
                };
                let issued = start + scaled(own, scale);
                self.send(index, (number, transfer), key, (issued, scale));
                issued
            }
            Action::Barrier { kind, noc, transfers } => {
                let progress = &mut self.lanes[index];
                let follows_merged = transfers == 0 && progress.batched > 0;
                progress.batched = progress.batched.saturating_add(transfers);
                let merges = progress.merged.get(number) == Some(&true) && progress.batched < BATCH;
                if merges || follows_merged {
                    return start;
                }
                let (done, queued) = progress.done[usize::from(noc)][usize::from(kind)];
                progress.batched = 0;
                if self.change.is_none() && is_dram && done > start {
                    progress
                        .queued
                        .push((number, (queued as f32 / (done - start) as f32).min(1.0)));
                }
                let cast = broadcast(mem::take(&mut progress.shared_bytes));
                start.max(done) + scaled(own.min(timing::BARRIER), scale) + cast
            }
            _ => start + scaled(own, scale),
        }
    }

    /// A read's entry in `pages`, if the change has it made only once.
    fn key(&self, core: u32, transfer: &SentTransfer) -> Option<(Page, u32)> {
        match self.change? {
            Change::Keep => Some((Page::read_by(transfer)?, core)),
            Change::Broadcast => {
                Page::read_by(transfer).filter(|it| self.loads.shared.contains(it)).zip(Some(0))
            }
            _ => None,
        }
    }

    /// Times a transfer, whose size and latency have a factor.
    fn send(
        &mut self,
        index: usize,
        (number, mut transfer): (u32, SentTransfer),
        key: Option<(Page, u32)>,
        (time, scale): (u64, f64),
    ) {
        let (core, in_dram) = (self.graph.lanes[index].core, transfer.kind.in_dram());
        let (progress, awaited_on) = (&mut self.lanes[index], usize::from(transfer.noc));
        transfer.bytes = scaled(transfer.bytes.into(), scale).min(u32::MAX.into()) as u32;
        match (self.change, in_dram) {
            (Some(Change::HalfBytes), Some(_)) => transfer.bytes /= 2,
            (Some(Change::OtherNoc { write, quarters }), Some((_, writes))) if write == writes => {
                // Banks take turns too, so this must not keep step with them.
                transfer.noc ^= u8::from((number + number / 8 + core) % 4 < quarters);
            }
            (Some(Change::Broadcast), _) if key.is_some() => {
                progress.shared_bytes = progress.shared_bytes.saturating_add(transfer.bytes);
            }
            _ => {}
        }
        let timed = match key.and_then(|key| self.pages.get(&key)) {
            _ if scale == 0.0 => Timed::default(),
            Some(there) => Timed { sending: there.saturating_sub(time), ..Timed::default() },
            None => {
                let mut book = |core| {
                    let route = self.grid.route(core, &transfer);
                    self.network.book((route, time), &transfer, &mut progress.multicasts)
                };
                let mut timed = book(core);
                if let (Some(Change::MoreCores { cores }), Some(_)) = (self.change, in_dram) {
                    let twin = (core + cores) % self.grid.cores();
                    timed.sending = timed.sending.max(book(twin).sending);
                }
                self.pages.extend(key.map(|key| (key, time + timed.sending + timed.latency)));
                timed
            }
        };
        let mut sent = time + timed.sending;
        if in_dram.is_none() {
            // A signal does not overtake the data before it.
            sent = sent.max(progress.last_to_core);
            progress.last_to_core = sent;
        }
        progress.sent.push(sent);
        let all = &mut progress.done[awaited_on];
        let mut note = |kind: usize, done| all[kind] = all[kind].max((done, timed.queued));
        let done = sent + scaled(timed.latency, scale);
        match transfer.kind {
            TransferKind::ReadDram(_) | TransferKind::ReadCore { .. } => note(READS, done),
            TransferKind::ToCore { atomic: true, .. } => note(ATOMICS, done),
            _ => {
                note(WRITES_SENT, sent);
                note(WRITES, done);
            }
        }
    }
}
