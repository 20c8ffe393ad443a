//! The steps of a stretch, and which of them each had to wait for.

use std::collections::HashMap;

use crate::{
    machine::state::{Action, COMPUTE, PACKER_TRACK, SHORTEST_WAIT, Step, Store, Track},
    protocol::recording::Cause,
};

/// Of each core.
pub const TRACKS: usize = 4;
/// How many stores back a wait looks for the one to its word.
const MAX_SEARCH: usize = 256;

/// What one core recorded.
#[derive(Debug)]
pub struct CoreRecord {
    pub core: u32,
    pub tracks: [Track; TRACKS],
    pub arrivals: Vec<Store>,
    pub units: [u64; 4],
}

/// A stretch, or a part of a long one.
#[derive(Debug, Default)]
pub struct Piece {
    pub start: u64,
    pub end: u64,
    pub commands: u64,
    /// In rising order.
    pub cores: Vec<CoreRecord>,
    pub dispatcher: Track,
}

/// Something that a step needed.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The step that gave it.
    pub lane: u32,
    pub step: u32,
    /// When the waiter had it.
    pub time: u64,
    /// It is the step's transfer, and came over a NoC.
    pub remote: bool,
}

/// A track with its edges.
#[derive(Debug)]
pub struct Lane {
    pub core: u32,
    /// A kernel's number, or [`PACKER_TRACK`].
    pub number: u8,
    pub track: Track,
    edges: Vec<Edge>,
    /// For each step, where its edges end.
    edge_ends: Vec<u32>,
}

#[derive(Debug)]
pub struct Graph {
    pub start: u64,
    pub end: u64,
    /// [`TRACKS`] for each core, and last the dispatcher's.
    pub lanes: Vec<Lane>,
}

/// Where the steps of a command are.
#[derive(Debug, Default)]
struct Marks {
    issue: Option<Edge>,
    /// The last step of each kernel's handler.
    ends: Vec<Edge>,
}

impl Lane {
    fn new(core: u32, number: u8, track: Track) -> Self {
        Self { core, number, track, edges: Vec::new(), edge_ends: Vec::new() }
    }

    pub fn edges(&self, step: usize) -> &[Edge] {
        let first = step.checked_sub(1).map_or(0, |before| self.edge_ends[before]);
        &self.edges[first as usize..self.edge_ends[step] as usize]
    }

    /// The last step that began before a time.
    pub fn step_at(&self, time: u64) -> Option<usize> {
        self.track.steps.partition_point(|step| step.start < time).checked_sub(1)
    }

    pub fn is_kernel(&self) -> bool {
        self.number < PACKER_TRACK
    }

    /// Its steps, in a run for each handler, with the command's sequence number. A piece may begin
    /// within a handler, which then has 0.
    pub fn handlers(&self) -> impl Iterator<Item = (u32, &[Step])> {
        let handlers = self.track.steps.chunk_by(|_, next| sequence_of(next).is_none());
        handlers.map(|steps| (sequence_of(&steps[0]).unwrap_or(0), steps))
    }
}

fn sequence_of(step: &Step) -> Option<u32> {
    if let Action::Begin { sequence } = step.action { Some(sequence) } else { None }
}

impl Graph {
    pub fn new(Piece { start, end, cores, dispatcher, .. }: Piece) -> Self {
        let (mut lanes, mut arrivals) = (Vec::new(), Vec::new());
        for mut record in cores {
            let tracks = (0..).zip(record.tracks);
            lanes.extend(tracks.map(|(number, track)| Lane::new(record.core, number, track)));
            record.arrivals.sort_by_key(|arrival| arrival.time);
            arrivals.push(record.arrivals);
        }
        lanes.push(Lane::new(u32::MAX, PACKER_TRACK + 1, dispatcher));
        for first in lanes.iter_mut().filter_map(|lane| lane.track.steps.first_mut()) {
            first.start = first.start.max(start).min(first.end);
        }
        let mut graph = Self { start, end, lanes };
        let marks = graph.marks();
        for lane in 0..graph.lanes.len() {
            let arrivals = arrivals.get(lane / TRACKS).map_or(&[][..], Vec::as_slice);
            (graph.lanes[lane].edges, graph.lanes[lane].edge_ends) =
                graph.edges_of(lane, &marks, arrivals);
        }
        graph
    }

    pub fn dispatcher(&self) -> usize {
        self.lanes.len() - 1
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Lane> {
        self.lanes.iter().filter(|lane| lane.is_kernel())
    }

    pub fn step(&self, edge: Edge) -> &Step {
        &self.lanes[edge.lane as usize].track.steps[edge.step as usize]
    }

    fn end_of(&self, lane: usize, step: usize) -> Edge {
        let time = self.lanes[lane].track.steps[step].end;
        Edge { lane: lane as u32, step: step as u32, time, remote: false }
    }

    fn marks(&self) -> HashMap<u32, Marks> {
        let mut all = HashMap::<_, Marks>::new();
        for (index, lane) in self.lanes.iter().enumerate().filter(|(_, lane)| lane.is_kernel()) {
            let mut steps = 0;
            for (sequence, handler) in lane.handlers() {
                steps += handler.len();
                all.entry(sequence).or_default().ends.push(self.end_of(index, steps - 1));
            }
        }
        for (index, step) in self.lanes[self.dispatcher()].track.steps.iter().enumerate() {
            if let Action::Issue { sequence } = step.action {
                all.entry(sequence).or_default().issue =
                    Some(self.end_of(self.dispatcher(), index));
            }
        }
        all
    }

    fn edges_of(
        &self,
        index: usize,
        marks: &HashMap<u32, Marks>,
        arrivals: &[Store],
    ) -> (Vec<Edge>, Vec<u32>) {
        let (lane, reader) = (&self.lanes[index], index - index % TRACKS);
        let (mut edges, mut ends) = (Vec::new(), Vec::with_capacity(lane.track.steps.len()));
        // A core's kernels take the same commands, so each of them is in its own list once.
        let begins = |number: usize| {
            let steps = self.lanes.get(reader + number).map_or(&[][..], |it| &it.track.steps);
            let begin = |(at, step)| Some((sequence_of(step)?, self.end_of(reader + number, at)));
            HashMap::<_, _>::from_iter(steps.iter().enumerate().filter_map(begin))
        };
        let others: Vec<_> = match lane.number {
            0 => vec![begins(COMPUTE), begins(2)],
            1 | 2 => vec![begins(0)],
            _ => Vec::new(),
        };
        let mut last_command = None;
        for step in &lane.track.steps {
            let first = edges.len();
            match step.action {
                Action::Begin { sequence } => {
                    edges.extend(marks.get(&sequence).and_then(|marks| marks.issue));
                    // The reader offers a command once the others have taken the one before.
                    let before = last_command.replace(sequence);
                    let taken = if lane.number == 0 { before } else { Some(sequence) };
                    let taken = taken.filter(|&sequence| sequence != 0);
                    edges.extend(others.iter().filter_map(|begins| begins.get(&taken?)));
                }
                Action::Retire { sequence } => {
                    // Handlers that began before this piece have no number.
                    let issued = marks.get(&sequence).is_some_and(|marks| marks.issue.is_some());
                    let numbers = [Some(sequence), (!issued).then_some(0)].into_iter().flatten();
                    let ends = numbers.filter_map(|it| marks.get(&it)).flat_map(|it| &it.ends);
                    edges.extend(ends.filter(|edge| edge.time <= step.end));
                }
                Action::After { track, time } if track != lane.number => {
                    edges.extend(self.edge_at(reader + usize::from(track), time));
                }
                Action::Signal { address } => {
                    let store = awaited(step, address, arrivals);
                    let edge = store.and_then(|store| self.edge_from(store));
                    edges.extend(edge.filter(|edge| edge.remote || edge.lane as usize != index));
                }
                _ => {}
            }
            edges[first..].iter_mut().for_each(|edge| edge.time = edge.time.min(step.end));
            ends.push(edges.len() as u32);
        }
        (edges, ends)
    }

    fn edge_at(&self, lane: usize, time: u64) -> Option<Edge> {
        let step = self.lanes[lane].step_at(time)? as u32;
        Some(Edge { lane: lane as u32, step, time, remote: false })
    }

    fn edge_from(&self, store: &Store) -> Option<Edge> {
        let reader = self.lanes.partition_point(|lane| lane.core < store.core);
        let lane = reader + usize::from(store.kernel);
        self.lanes.get(lane).filter(|lane| lane.core == store.core)?;
        let edge = self.edge_at(lane, store.sent.unwrap_or(store.time))?;
        let step = self.step(edge);
        match (store.sent, step.action) {
            (None, _) => Some(edge),
            (Some(sent), Action::Send { .. }) if step.end == sent => {
                Some(Edge { time: store.time, remote: true, ..edge })
            }
            _ => None,
        }
    }
}

/// The store that a wait for a signal saw.
fn awaited<'a>(step: &Step, address: Option<u32>, arrivals: &'a [Store]) -> Option<&'a Store> {
    let seen = &arrivals[..arrivals.partition_point(|store| store.time <= step.end)];
    let mut latest = seen.iter().rev().take(MAX_SEARCH);
    let woke = |store: &&Store| store.time + SHORTEST_WAIT > step.end && store.time > step.start;
    match address {
        Some(address) if step.cause == Cause::Signal || step.cycles() < SHORTEST_WAIT => {
            latest.find(|store| store.bytes.contains(&address))
        }
        _ => latest.next().filter(woke),
    }
}
