//! How busy each part of the card was in a stretch, and how evenly.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{
    graph::{Graph, Lane},
    network::Grid,
};
use crate::{
    machine::{
        fabric::{LINKS, Packets, links_of},
        state::{Action, SHORTEST_WAIT, SentTransfer, Step},
        timing,
    },
    protocol::{
        layout::BANKS,
        recording::{FEW_TRANSFERS, Spread, Totals},
    },
};

/// A barrier that takes longer than this has queued, which is no work of its own core's.
const UNLOADED_BARRIER: u64 = 600;

/// The cycles of a step that are its kernel's own. A wait that did not have to wait is just a call.
pub fn own(step: &Step) -> u64 {
    let dispatch = matches!(step.action, Action::Begin { .. });
    if step.action.is_own() || step.cycles() < SHORTEST_WAIT && !dispatch {
        step.cycles()
    } else {
        0
    }
}

/// What the busiest kernel of a core did for one command.
#[derive(Clone, Copy, Debug, Default)]
struct Load {
    busy: u64,
    /// The same, had no transfer queued.
    work: u64,
}

/// The start of a read of DRAM within one command: its sequence number, bank and address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Page([u32; 3]);

impl Page {
    pub fn read_by(transfer: &SentTransfer) -> Option<Self> {
        let (place, _) = transfer.kind.in_dram().filter(|&(_, writes)| !writes)?;
        Some(Self([transfer.sequence, place.bank, place.address]))
    }
}

/// What the cores had to do.
#[derive(Debug, Default)]
pub struct Loads {
    /// The loads of each command's cores, and their mean work.
    commands: BTreeMap<u32, (BTreeMap<u32, Load>, f64)>,
    /// The pages that several cores read, and whether any core read one twice. [`measure`] finds these.
    pub shared: HashSet<Page>,
    pub rereads: bool,
}

impl Loads {
    pub fn new(graph: &Graph) -> Self {
        let mut all = Self::default();
        let work = |step: &Step| match step.action {
            Action::Barrier { .. } => step.cycles().min(UNLOADED_BARRIER),
            _ => own(step),
        };
        for lane in graph.kernels() {
            for (sequence, steps) in lane.handlers() {
                let load =
                    all.commands.entry(sequence).or_default().0.entry(lane.core).or_default();
                load.busy = load.busy.max(steps.iter().map(own).sum());
                load.work = load.work.max(steps.iter().map(work).sum());
            }
        }
        for (cores, mean) in all.commands.values_mut() {
            *mean = cores.values().map(|load| load.work as f64).sum::<f64>() / cores.len() as f64;
        }
        all
    }

    /// The factor that would give a core the mean of a command's work.
    pub fn to_even(&self, sequence: u32, core: u32) -> f64 {
        let factor = |(cores, mean): &(BTreeMap<_, Load>, f64)| {
            Some(mean / cores.get(&core).filter(|load| load.work > 0)?.work as f64)
        };
        self.commands.get(&sequence).and_then(factor).unwrap_or(1.0)
    }

    /// The most by which a core's work lies above its command's mean, summed over the commands.
    pub fn excess(&self) -> u64 {
        let most = |cores: &BTreeMap<_, Load>| cores.values().map(|it| it.work).max().unwrap_or(0);
        self.commands.values().map(|(cores, mean)| most(cores).saturating_sub(*mean as u64)).sum()
    }

    /// The cores of the largest command.
    pub fn most_cores(&self) -> u32 {
        self.commands.values().map(|(cores, _)| cores.len() as u32).max().unwrap_or(0)
    }

    fn spread(&self) -> Spread {
        let spread = |(cores, _): &(BTreeMap<u32, Load>, f64)| {
            let mut times = Vec::from_iter(cores.iter().map(|(&core, load)| (load.busy, !core)));
            times.sort_unstable();
            let ((slowest, core), (median, _)) =
                (times[times.len() - 1], times[(times.len() - 1) / 2]);
            let idle = times.partition_point(|&(busy, _)| busy < slowest / 20) as u32;
            Spread { cores: times.len() as u32, core: !core, slowest, median, idle }
        };
        self.commands.values().map(spread).fold(Spread::default(), Spread::worse)
    }
}

/// For each step, whether it is a barrier for few transfers that its handler will come to again.
pub fn few_transfers(lane: &Lane) -> Vec<bool> {
    let mut all = Vec::with_capacity(lane.track.steps.len());
    for (_, steps) in lane.handlers() {
        let (first, mut later) = (all.len(), HashSet::new());
        all.extend(steps.iter().rev().map(|step| match step.action {
            Action::Barrier { transfers: 1..FEW_TRANSFERS, .. } => !later.insert(step.place),
            _ => false,
        }));
        all[first..].reverse();
    }
    all
}

/// Adds the time of each kernel, bank and link, and the bytes.
pub fn measure(graph: &Graph, grid: Grid, loads: &mut Loads, totals: &mut Totals) {
    let (mut links, mut banks) = ([[0; LINKS]; 2], [0; BANKS as usize]);
    let (mut tensors, mut readers) = (HashSet::new(), HashMap::new());
    for lane in graph.kernels().filter(|lane| !lane.track.steps.is_empty()) {
        let kernels = &mut totals.cores.entry(lane.core).or_default().kernels;
        kernels[usize::from(lane.number)] += lane.track.steps.iter().map(own).sum::<u64>();
        for transfer in &lane.track.transfers {
            let (noc, bytes) = (usize::from(transfer.noc), u64::from(transfer.bytes));
            let cycles = Packets::of(transfer.kind, transfer.bytes).cycles();
            links_of(noc, grid.route(lane.core, transfer), |link| links[noc][link] += cycles);
            let Some((place, _)) = transfer.kind.in_dram() else { continue };
            if let Some(cycles) = transfer.kind.delay() {
                banks[place.bank as usize] += cycles;
                continue;
            }
            banks[place.bank as usize] += timing::bank_cycles(transfer.bytes);
            totals.dram_bytes += bytes;
            tensors.insert((transfer.sequence, transfer.tensor));
            // A core's lanes come one after another, so the last reader tells if it has read it.
            let Some(page) = Page::read_by(transfer) else { continue };
            let Some(last) = readers.insert(page, lane.core) else { continue };
            totals.repeated_bytes += bytes;
            loads.rereads |= last == lane.core;
            loads.shared.extend((last != lane.core).then_some(page));
        }
    }
    totals.tensor_bytes = tensors.iter().map(|(_, (_, bytes))| bytes).sum();
    totals.dram_peak = u64::from(BANKS) * timing::BANK_BYTES_PER_CYCLE;
    totals.bank = banks.into_iter().max().unwrap_or(0);
    totals.links = links.map(|links| links.into_iter().max().unwrap_or(0));
    totals.spread = loads.spread();
}
