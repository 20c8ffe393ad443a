//! What the steps of a stretch say: its critical path, how busy each unit was, and what edits to the
//! program would gain.

mod graph;
mod network;
mod path;
mod replay;
mod usage;

use std::collections::BTreeMap;

use komorebi_faults::Kernel;

pub use graph::{CoreRecord, Piece};
use graph::{Graph, Lane};
pub use network::Grid;
use replay::Replay;
use usage::{Loads, few_transfers, own};

use crate::{
    machine::state::{Action, COMPUTE, Place, SHORTEST_WAIT, Step},
    protocol::{
        frame_parts,
        recording::{Cause, Change, Cost, LineCost, Totals, Unit},
    },
};

/// A change is not tried if what it acts on takes less than one part in so many of the stretch.
const WORTH_TRYING: u64 = 40;

/// Costs by core, kernel, cause and place.
#[derive(Debug, Default)]
pub struct Lines(BTreeMap<(u32, u8, Cause, Place), Cost>);

impl Lines {
    /// The packer's lines are compute's.
    fn add(&mut self, lane: &Lane, (cause, place): (Cause, u32), cost: Cost) {
        if let Some(&place) = lane.track.places.get(place as usize).filter(|_| cost.cycles > 0) {
            let kernel = if lane.is_kernel() { lane.number } else { COMPUTE as u8 };
            *self.0.entry((lane.core, kernel, cause, place)).or_default() += cost;
        }
    }

    pub fn into_costs(self) -> Vec<LineCost> {
        let line = |((core, kernel, cause, (site, zone)), cost): ((_, u8, _, Place), _)| {
            let (resident, kernel) = (frame_parts(site[0]).0, Kernel::from_number(kernel.into()));
            LineCost { core, resident, kernel, cause, site, zone, cost }
        };
        self.0.into_iter().map(line).collect()
    }
}

/// What has been found in the pieces so far.
#[derive(Debug, Default)]
pub struct Findings {
    pub totals: Totals,
    /// Every cycle of each kernel's handlers, and those of the critical path.
    pub lines: Lines,
    pub path: Lines,
}

fn cost(step: &Step, cycles: u64) -> Cost {
    match step.action {
        Action::Barrier { transfers: transfers @ 1.., .. } => {
            Cost { cycles, waits: 1, transfers: transfers.into() }
        }
        _ => Cost { cycles, waits: u64::from(own(step) == 0), transfers: 0 },
    }
}

/// A call that might have waited and did not is plain work.
fn cause_of(step: &Step) -> Cause {
    if step.action.is_own() || step.cycles() >= SHORTEST_WAIT { step.cause } else { Cause::Work }
}

impl Findings {
    /// Without a trace, only [`Change::Even`] is tried.
    pub fn add(&mut self, piece: Piece, grid: Grid, traced: bool) {
        let mut totals = Totals {
            commands: piece.commands,
            grid: [grid.columns, grid.rows],
            ..Totals::default()
        };
        for record in &piece.cores {
            totals.cores.entry(record.core).or_default().units = record.units;
        }
        let graph = Graph::new(piece);
        let mut loads = Loads::new(&graph);
        usage::measure(&graph, grid, &mut loads, &mut totals);
        let unchanged = Replay::run(&graph, grid, &loads, None);
        let on_path = self.follow_path(&graph, &unchanged, &mut totals);
        let (length, before) = (totals.shares.total(), unchanged.cycles());
        let mut changes = vec![(Change::Even, loads.excess())];
        if traced {
            let kernels = self.add_lines(&graph);
            changes.extend(candidates(&graph, &on_path, &loads));
            changes.extend(waits(&kernels));
            let cores = loads.most_cores();
            let doubled = (Change::MoreCores { cores }, length - totals.shares.dispatch);
            changes.extend((2 * cores <= grid.cores()).then_some(doubled));
        }
        for (change, _) in changes.into_iter().filter(|it| it.1 * WORTH_TRYING > length) {
            // The replay's own error is in both times, so their ratio is what counts.
            let after = Replay::run(&graph, grid, &loads, Some(change)).cycles();
            let saved = before.saturating_sub(after) as f64 / before.max(1) as f64;
            totals.gains.insert(change, (saved * length as f64) as u64);
        }
        self.totals += &totals;
    }

    /// Gives the cycles of the critical path by cause.
    fn follow_path(
        &mut self,
        graph: &Graph,
        unchanged: &Replay<'_>,
        Totals { shares, .. }: &mut Totals,
    ) -> BTreeMap<Cause, u64> {
        let mut causes = BTreeMap::new();
        path::critical_path(graph, |path::Part { lane, step, cause, cycles }| {
            let Some(cause) = cause else { return shares.dispatch += cycles };
            let queued = (cycles as f64 * unchanged.queued(lane, step)) as u64;
            let write = cause == Cause::Dram { write: true };
            let (lane, parts) =
                (&graph.lanes[lane], [(cause, cycles - queued), (Cause::Links { write }, queued)]);
            let step = &lane.track.steps[step];
            for (cause, cycles) in parts.into_iter().filter(|part| part.1 > 0) {
                *match cause {
                    Cause::Dram { .. } => &mut shares.dram,
                    Cause::Links { .. } | Cause::Noc { .. } => &mut shares.noc,
                    Cause::Signal => &mut shares.signal,
                    _ => &mut shares.work,
                } += cycles;
                *causes.entry(cause).or_default() += cycles;
                self.path.add(lane, (cause, step.place), cost(step, cycles));
            }
        });
        causes
    }

    /// Gives the most that each kernel spent on a cause on any core.
    fn add_lines(&mut self, graph: &Graph) -> BTreeMap<(u8, Cause), u64> {
        let mut most = BTreeMap::new();
        for lane in graph.kernels() {
            let (mut costs, mut causes) = (BTreeMap::<_, Cost>::new(), BTreeMap::<_, u64>::new());
            let is_in_handler = |step: &&Step| !matches!(step.action, Action::Begin { .. });
            for step in lane.track.steps.iter().filter(is_in_handler) {
                *costs.entry((cause_of(step), step.place)).or_default() +=
                    cost(step, step.cycles());
            }
            for (line, cost) in costs {
                *causes.entry(line.0).or_default() += cost.cycles;
                self.lines.add(lane, line, cost);
            }
            for (cause, cycles) in causes {
                let most: &mut u64 = most.entry((lane.number, cause)).or_default();
                *most = cycles.max(*most);
            }
        }
        most
    }
}

/// The changes that act on the critical path, each with the cycles that it acts on.
fn candidates(graph: &Graph, path: &BTreeMap<Cause, u64>, loads: &Loads) -> Vec<(Change, u64)> {
    let of = |cause| path.get(&cause).copied().unwrap_or(0);
    let [reads, writes] =
        [false, true].map(|write| of(Cause::Dram { write }) + of(Cause::Links { write }));
    let cores = of(Cause::Noc { write: false }) + of(Cause::Noc { write: true });
    let mut all = vec![
        (Change::HalfBytes, reads + writes),
        (Change::FreeDram, reads + writes),
        (Change::FewerSignals, cores + of(Cause::Signal)),
    ];
    let batches = graph.kernels().any(|lane| few_transfers(lane).contains(&true));
    all.extend(batches.then_some((Change::Batch, reads + writes + cores)));
    all.extend((!loads.shared.is_empty()).then_some((Change::Broadcast, reads)));
    all.extend(loads.rereads.then_some((Change::Keep, reads)));
    for write in [false, true] {
        let queued = of(Cause::Links { write });
        all.extend((1..=4).map(|quarters| (Change::OtherNoc { write, quarters }, queued)));
    }
    let units = [Unit::Matrix, Unit::Sfpu, Unit::Unpacker, Unit::Packer];
    let works = units.map(|unit| Cause::Unit { unit }).into_iter().chain([Cause::Work]);
    all.extend(works.map(|cause| (Change::Faster { cause }, of(cause))));
    all
}

/// The changes that act on waits: more pages for the buffers that were longest full, and the bound
/// for compute's longest wait.
fn waits(kernels: &BTreeMap<(u8, Cause), u64>) -> Vec<(Change, u64)> {
    const MAX_BUFFERS: usize = 4;
    let mut full = BTreeMap::new();
    for (&(_, cause), &cycles) in kernels {
        if let Cause::Room { cb } = cause {
            *full.entry(Change::MorePages { cb }).or_default() += cycles;
        }
    }
    let mut all = Vec::from_iter(full);
    all.sort_by_key(|&(_, cycles): &(_, u64)| !cycles);
    all.truncate(MAX_BUFFERS);
    let waits = kernels.iter().filter(|((kernel, cause), _)| {
        let is_wait = matches!(cause, Cause::Pages { .. } | Cause::Room { .. } | Cause::Signal);
        usize::from(*kernel) == COMPUTE && is_wait
    });
    let longest = waits.max_by_key(|(_, cycles)| **cycles);
    let kernel = Kernel::Compute;
    all.extend(longest.map(|(&(_, cause), &cycles)| (Change::FreeWait { kernel, cause }, cycles)));
    all
}
