//! The ways to cut a product up, and a guess at which is best.

use super::problem::{Blocking, Movers, Problem, Room};
use crate::{Format, ops::Candidate};

/// Tiles along k in one step. Longer steps mean fewer barriers, and fewer spills of the sums.
const LONGEST_STEP: usize = 16;
/// More would take the leader longer to add up than they save.
const MOST_RANKS: usize = 16;
/// The core counts that are tried, beside the whole grid.
const FEWER_CORES: [usize; 2] = [32, 8];
/// Up to so many tile products, one core is tried too.
const SMALL: usize = 1024;

/// All candidates, the best guess first. With `cores` given they all have so many, idle or not.
pub fn all(problem: &Problem, room: Room, cores: Option<usize>) -> Vec<Candidate<Blocking>> {
    let products = problem.tiles().into_iter().fold(problem.count(), usize::saturating_mul);
    let fewer = FEWER_CORES.into_iter().chain((products <= SMALL).then_some(1));
    let counts = match cores {
        Some(cores) => vec![cores],
        None => fewer.filter(|&count| count < room.cores).chain([room.cores]).collect(),
    };
    let mut list: Vec<Candidate<Blocking>> = Vec::new();
    for count in counts {
        for (name, launch) in blockings(problem, Room { cores: count, ..room }) {
            let cores = cores.unwrap_or(busy_cores(problem, &launch, room).min(count));
            if !list.iter().any(|known| (known.cores, known.launch) == (cores, launch)) {
                list.push(Candidate::new(name, cores, launch));
            }
        }
    }
    list.sort_by_cached_key(|way| card_cycles(problem, &way.launch, way.cores) as u64);
    if room.emulated {
        super::emulated::put_quickest_first(problem, room.l1_bytes, &mut list);
    } else if room.gpu {
        super::gpu::extend(problem, room, cores, &mut list);
    }
    list
}

fn panel_count(problem: &Problem, blocking: &Blocking) -> usize {
    problem.count() * blocking.panels[0] * blocking.panels[1]
}

fn busy_cores(problem: &Problem, blocking: &Blocking, room: Room) -> usize {
    match blocking.lattice {
        Some([rows, columns]) => (rows - 1) * room.grid_columns + columns,
        None => (panel_count(problem, blocking) * blocking.split).max(1),
    }
}

/// Each named way that fits the room.
pub fn blockings(problem: &Problem, room: Room) -> Vec<(String, Blocking)> {
    let [m, k, n] = problem.tiles().map(|tiles| tiles.max(1));
    let cut = |panel: [usize; 2], block| {
        shaped(problem, [m.div_ceil(panel[0]), n.div_ceil(panel[1])], block)
    };
    let mut ways = Vec::new();
    let mut offer = |name: String, way: Option<Blocking>| ways.extend(way.map(|way| (name, way)));

    let blocks: &[[usize; 2]] = match m {
        1 => &[[1, 8], [1, 4], [1, 1]],
        _ if n == 1 => &[[8, 1], [4, 1], [1, 1]],
        _ => &[[4, 2], [2, 4], [2, 2], [1, 1]],
    };
    let thin = m <= 2 && k >= 4;
    for &block @ [rows, columns] in blocks {
        let plain = cut(block, block);
        let cores_of_a_panel = room.cores.checked_div(panel_count(problem, &plain)).unwrap_or(1);
        let split = cores_of_a_panel.min(k / 2).min(MOST_RANKS);
        let sharing =
            [(Movers::Reader, ""), (Movers::Both, "-both"), (Movers::BothByTile, "-tiles")];
        let kinds = if thin { 2 + usize::from(problem.strip.is_some() && columns == 8) } else { 1 };
        for (movers, suffix) in sharing.into_iter().take(kinds) {
            // A step of wide strips is long enough when it has a page in each bank.
            let longest = if columns == 8 || movers.period().is_some() { 8 } else { LONGEST_STEP };
            let plain = Blocking { movers, ..plain };
            let fit = |way| with_step(problem, room, way, longest);
            let again = panel_count(problem, &plain) > room.cores && plain.panels[1] > 1;
            let kept = (again && !problem.transposes[0] && problem.tiles()[1] > 0)
                .then(|| fit(Blocking { keeps_left: true, ..plain }))
                .flatten()
                .filter(|kept| kept.step >= k.min(4));
            offer(format!("registers-{rows}x{columns}{suffix}"), kept.or_else(|| fit(plain)));
            let split = (2..=split).rev().find_map(|split| fit(Blocking { split, ..plain }));
            offer(format!("split-{rows}x{columns}{suffix}"), split);
        }
    }
    for side in [4, 8] {
        let way = with_step(problem, room, cut([side; 2], [4, 2]), LONGEST_STEP);
        offer(format!("panels-{side}x{side}"), way.filter(|_| m > 1 && n > 1));
    }
    for block @ [rows, columns] in [[2, 2], [4, 2]] {
        offer(format!("multicast-{rows}x{columns}"), lattice(problem, room, block));
    }
    ways.retain(|(_, way)| room.packer_adds || problem.holds(way));
    ways
}

/// The plainest blocking with these panels, and blocks that are no larger than `block`.
fn shaped(problem: &Problem, panels: [usize; 2], block: [usize; 2]) -> Blocking {
    let way = Blocking::plain(panels, block, 1);
    let panel = problem.panel(&way);
    Blocking { block: [0, 1].map(|axis| block[axis].min(panel[axis])), ..way }
}

/// The blocking with the longest steps that fit L1, if any do.
fn with_step(problem: &Problem, room: Room, way: Blocking, longest: usize) -> Option<Blocking> {
    let k = problem.tiles()[1].div_ceil(way.split).max(1);
    // Both movers have a share only if there are several steps.
    let longest = longest.min(if way.movers.period().is_some() { k.div_ceil(4) } else { k });
    let even = |step: usize| k.div_ceil(k.div_ceil(step));
    let mut ways = (1..=longest).rev().map(|step| Blocking { step: even(step), ..way });
    ways.find(|way| problem.l1_bytes(way) <= room.l1_bytes)
}

/// The largest rectangle of cores, with the largest panels that leave room for fair steps.
fn lattice(problem: &Problem, room: Room, block: [usize; 2]) -> Option<Blocking> {
    let [m, k, n] = problem.tiles();
    let columns = room.cores.min(room.grid_columns).min(n);
    let rows = (1 + (room.cores - columns) / room.grid_columns).min(m);
    if rows * columns < 2 || k == 0 {
        return None;
    }
    let mut panels = [rows, columns];
    while panels[0] <= m && panels[1] <= n {
        let lattice = Some([rows, columns]);
        let way = Blocking { lattice, movers: Movers::OneEach, ..shaped(problem, panels, block) };
        // Nothing is multiplied until the first step has come, so there should be several.
        let longest = (k / 8).clamp(4, LONGEST_STEP);
        let fair = with_step(problem, room, way, longest).filter(|way| 2 * way.step >= k.min(8));
        if fair.is_some() {
            return fair;
        }
        match problem.panel(&way) {
            [high, wide] if high >= wide => panels[0] += rows,
            _ => panels[1] += columns,
        }
    }
    None
}

/// A rough time on a Blackhole. It only puts the candidates in order.
fn card_cycles(problem: &Problem, way: &Blocking, cores: usize) -> f64 {
    const TRANSFER: f64 = 45.0;
    const READ_LATENCY: f64 = 750.0;
    const CORE_BYTES_PER_CYCLE: f64 = 60.0;
    const MULTICAST_BYTES_PER_CYCLE: f64 = 32.0;
    const VECTOR_PASS: f64 = 300.0;

    let [rows, columns] = problem.panel(way).map(|tiles| tiles as f64);
    let [m, all_k, n] = problem.tiles().map(|tiles| tiles as f64);
    let (k, steps) = ((all_k / way.split as f64).ceil(), problem.steps(way) as f64);
    let sharers = way.lattice.map_or(cores / way.split, |[rows, columns]| rows * columns);
    let turns = panel_count(problem, way).div_ceil(sharers) as f64;
    let left = problem.bytes(problem.left) as f64;
    let right = f64::from(problem.right.tile_bytes());
    let output = problem.bytes(problem.output) as f64;

    let passes =
        f64::from(problem.fidelity.unwrap_or_default().phases() * problem.height().div_ceil(8));
    let block = (way.block[0] * way.block[1]) as f64;
    let spill =
        if problem.holds(way) { 1.0 } else { steps } * if block > 4.0 { 50.0 } else { 10.0 };
    let math = rows * columns * (k * (4.0 * passes + 4.0).max(60.0 / block) + spill);
    let sums = if problem.is_direct(way) { 0.0 } else { way.split as f64 - 0.5 };
    let arrivals = (way.split - 1) as f64 * problem.bytes(Format::F32) as f64;
    let finish = rows * columns * (sums * VECTOR_PASS + arrivals / CORE_BYTES_PER_CYCLE);

    let cast = if way.lattice.is_some() { 1.0 / MULTICAST_BYTES_PER_CYCLE } else { 0.0 };
    let reading = |tiles: f64, bytes: f64, together: f64| {
        tiles * ((bytes / CORE_BYTES_PER_CYCLE).max(TRANSFER / together) + bytes * cast)
    };
    let uses = if way.keeps_left { turns.min(way.panels[1] as f64) } else { 1.0 };
    let a = reading(rows * k / uses, left, 1.0);
    let together =
        problem.strip.filter(|_| way.movers != Movers::BothByTile).map_or(1.0, |_| columns);
    let b = reading(columns * k, right, together);
    let moving = steps * READ_LATENCY
        + match way.movers {
            Movers::Reader => a + b,
            Movers::OneEach => a.max(b),
            Movers::Both | Movers::BothByTile => (a + 0.25 * b).max(0.75 * b),
        };

    let [down, across] = way.panels.map(|panels| panels as f64);
    let [lattice_rows, lattice_columns] = way.lattice.unwrap_or([1, 1]).map(|cores| cores as f64);
    let read = m * left * across / lattice_columns / uses + n * right * down / lattice_rows;
    // One NoC brings less than two, and a few rows of cores less than all.
    let rate = if way.movers == Movers::Reader { 310.0 } else { 360.0 };
    let rate = rate * (0.6 + 0.4 * (cores as f64 / 24.0).min(1.0));
    let dram = problem.count() as f64 * (all_k * read + 1.5 * m * n * output) / rate;

    // Of ways that all wait for DRAM, the one with the fewest requests is best, also to emulate.
    let requests = m * across / lattice_columns / uses + n * down / lattice_rows / together;
    let requests = 0.25 * problem.count() as f64 * all_k * requests;

    let first_step = moving / steps.max(1.0);
    let reduce = if way.split > 1 { 1000.0 } else { 0.0 };
    let overhead = reduce + requests + 5.0 * cores as f64;
    (turns * math.max(moving)).max(dram) + turns * finish + first_step + overhead
}
