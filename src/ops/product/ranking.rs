//! Which of a Tensix's candidates should be quickest, on each kind of processor that can run them.

use std::cmp::Reverse;

use super::problem::{Blocking, Movers, Problem};
use crate::{
    Format,
    ops::{
        Candidate,
        resources::{PerProcessor, Resources},
    },
};

type List = Vec<Candidate<Blocking>>;

/// A stable re-sort of the candidates, which arrive in the best order for a card.
const REORDER: PerProcessor<fn(&Problem, &Resources, &mut List)> =
    PerProcessor { tensix: |_, _, _| (), host: quickest_to_emulate_first, gpu: widest_first };

/// With more, the rows of A that the cores keep no longer fit a host's last cache together.
const MAX_CORES: usize = 32;
/// The threads of a small and of a large host, and how much the time on each counts. The choice
/// does not look at the real host, since a default must give the same bits everywhere.
const HOSTS: [(f64, f64); 2] = [(2.0, 0.85), (16.0, 0.15)];

/// Puts the best guess first.
pub fn sort(problem: &Problem, resources: &Resources, list: &mut List) {
    list.sort_by_cached_key(|blocking| {
        card_cycles(problem, &blocking.launch, blocking.cores) as u64
    });
    resources.tuning(REORDER)(problem, resources, list);
}

/// A multicast goes through a GPU's memory, so it saves no reads there.
#[allow(clippy::ptr_arg, reason = "it has the type of the table's other entries")]
fn widest_first(_: &Problem, _: &Resources, list: &mut List) {
    list.sort_by_key(|blocking| (blocking.launch.lattice.is_some(), Reverse(blocking.cores)));
}

#[allow(clippy::ptr_arg, reason = "it has the type of the table's other entries")]
fn quickest_to_emulate_first(problem: &Problem, _: &Resources, list: &mut List) {
    list.sort_by_cached_key(|Candidate { launch, cores, .. }| {
        // A writer that reads saves the emulator nothing, and needs a program of its own.
        let plain = launch.movers == Movers::Reader;
        (!plain, *cores > MAX_CORES, host_microseconds(problem, launch, *cores) as u64)
    });
}

/// What a blocking gives the busiest core to do. Lengths are in tiles.
struct Share {
    /// The rows and columns of a panel.
    panel: [f64; 2],
    k: f64,
    steps: f64,
    /// The panels that it takes in turn.
    rounds: f64,
    /// The panels that one read of A serves.
    uses: f64,
}

impl Share {
    fn of(problem: &Problem, blocking: &Blocking, cores: usize) -> Self {
        let sharers =
            blocking.lattice.map_or(cores / blocking.split, |[rows, columns]| rows * columns);
        let rounds = problem.panel_count(blocking).div_ceil(sharers) as f64;
        Self {
            panel: problem.panel(blocking).map(|tiles| tiles as f64),
            k: problem.tiles()[1].div_ceil(blocking.split) as f64,
            steps: problem.steps(blocking) as f64,
            rounds,
            uses: if blocking.keeps_left { rounds.min(blocking.panels[1] as f64) } else { 1.0 },
        }
    }
}

/// A rough time that the emulator takes. It only puts the candidates in order.
fn host_microseconds(problem: &Problem, blocking: &Blocking, cores: usize) -> f64 {
    const PRODUCT: f64 = 0.1;
    const PRODUCT_ROW: f64 = 0.06;
    // Measured: for each tile along k in a step.
    const SLOWER_BY_STEP: f64 = 0.005;
    const UNPACK: f64 = 0.15;
    const CALL: f64 = 0.3;
    const TRANSFER: f64 = 0.3;
    const STEP: f64 = 2.5;
    const PACK_ROW: f64 = 0.03;
    const CORE: f64 = 10.0;
    const HANDOVER: f64 = 20.0;

    let Share { panel: [rows, columns], k, steps, rounds, uses } =
        Share::of(problem, blocking, cores);
    let [high, wide] = blocking.block.map(|tiles| tiles as f64);
    let height = f64::from(problem.height());

    // A product of one row unpacks B as it goes.
    let unpacks = high * height / 32.0 + if height > 1.0 { wide } else { 0.0 };
    let row = PRODUCT_ROW * (1.0 + blocking.step as f64 * SLOWER_BY_STEP);
    let block = high * wide * (PRODUCT + height * row) + unpacks * UNPACK + CALL;
    let math = (rows / high).ceil() * (columns / wide).ceil() * k * block;
    let reads = k * (rows / uses + if problem.strip.is_some() { 1.0 } else { columns });
    let spills = if problem.holds(blocking) { 0.0 } else { steps };
    let sums = if problem.is_direct(blocking) { 0.0 } else { 2.0 };
    let packs = rows * columns * (1.0 + 2.0 * spills + sums) * (CALL + height * PACK_ROW);
    let largest = math + reads * TRANSFER + steps * STEP + packs;

    let [m, _, n] = problem.tiles().map(|tiles| tiles as f64);
    let all = largest * (problem.count() * blocking.split) as f64 * m * n / (rows * columns);
    let hosts = HOSTS.map(|(threads, weight)| weight * (all / threads).max(rounds * largest));
    hosts.iter().sum::<f64>() + CORE * cores as f64 + if cores > 1 { HANDOVER } else { 0.0 }
}

/// A rough time on a Blackhole. It only puts the candidates in order.
fn card_cycles(problem: &Problem, blocking: &Blocking, cores: usize) -> f64 {
    const TRANSFER: f64 = 45.0;
    const READ_LATENCY: f64 = 750.0;
    const CORE_BYTES_PER_CYCLE: f64 = 60.0;
    const MULTICAST_BYTES_PER_CYCLE: f64 = 32.0;
    const VECTOR_PASS: f64 = 300.0;

    let Share { panel: [rows, columns], k, steps, rounds, uses } =
        Share::of(problem, blocking, cores);
    let [m, all_k, n] = problem.tiles().map(|tiles| tiles as f64);
    let left = problem.bytes(problem.left) as f64;
    let right = f64::from(problem.right.tile_bytes());
    let output = problem.bytes(problem.output) as f64;

    let passes =
        f64::from(problem.fidelity.unwrap_or_default().phases() * problem.height().div_ceil(8));
    let block = (blocking.block[0] * blocking.block[1]) as f64;
    let spill =
        if problem.holds(blocking) { 1.0 } else { steps } * if block > 4.0 { 50.0 } else { 10.0 };
    let math = rows * columns * (k * (4.0 * passes + 4.0).max(60.0 / block) + spill);
    let sums = if problem.is_direct(blocking) { 0.0 } else { blocking.split as f64 - 0.5 };
    let arrivals = (blocking.split - 1) as f64 * problem.bytes(Format::F32) as f64;
    let finish = rows * columns * (sums * VECTOR_PASS + arrivals / CORE_BYTES_PER_CYCLE);

    let cast = if blocking.lattice.is_some() { 1.0 / MULTICAST_BYTES_PER_CYCLE } else { 0.0 };
    let reading = |tiles: f64, bytes: f64, together: f64| {
        tiles * ((bytes / CORE_BYTES_PER_CYCLE).max(TRANSFER / together) + bytes * cast)
    };
    let a = reading(rows * k / uses, left, 1.0);
    let together =
        problem.strip.filter(|_| blocking.movers != Movers::BothByTile).map_or(1.0, |_| columns);
    let b = reading(columns * k, right, together);
    let moving = steps * READ_LATENCY
        + match blocking.movers {
            Movers::Reader => a + b,
            Movers::OneEach => a.max(b),
            Movers::Both | Movers::BothByTile => (a + 0.25 * b).max(0.75 * b),
        };

    let [down, across] = blocking.panels.map(|panels| panels as f64);
    let [lattice_rows, lattice_columns] =
        blocking.lattice.unwrap_or([1, 1]).map(|cores| cores as f64);
    let read = m * left * across / lattice_columns / uses + n * right * down / lattice_rows;
    // One NoC brings less than two, and a few rows of cores less than all.
    let rate = if blocking.movers == Movers::Reader { 310.0 } else { 360.0 };
    let rate = rate * (0.6 + 0.4 * (cores as f64 / 24.0).min(1.0));
    let dram = problem.count() as f64 * (all_k * read + 1.5 * m * n * output) / rate;

    // Of blockings that all wait for DRAM, the one with the fewest requests is best, also to
    // emulate.
    let requests = m * across / lattice_columns / uses + n * down / lattice_rows / together;
    let requests = 0.25 * problem.count() as f64 * all_k * requests;

    let first_step = moving / steps.max(1.0);
    let reduce = if blocking.split > 1 { 1000.0 } else { 0.0 };
    let overhead = reduce + requests + 5.0 * cores as f64;
    (rounds * math.max(moving)).max(dram) + rounds * finish + first_step + overhead
}
