//! The ways to cut a product up for a Tensix's matrix unit.

use super::{
    capacity::Capacity,
    problem::{Blocking, Movers, Problem},
    ranking,
    tensix::{LONG_STEP_ROWS, MAX_RANKS},
};
use crate::ops::{
    Candidate,
    resources::{PerProcessor, Resources},
};

/// Tiles along k in one step. Longer steps mean fewer barriers, and fewer spills of the sums.
const LONGEST_STEP: usize = 16;
/// The core counts that are tried, beside the whole grid.
const FEWER_CORES: [usize; 2] = [32, 8];
/// Smaller counts are tried too, each up to so many tile products. Every core that the emulator
/// starts costs as much as fifty products of one row.
const FEWEST_CORES: PerProcessor<&[(usize, usize)]> = PerProcessor {
    tensix: &[(1, 1024)],
    host: &[(4, 16_384), (2, 16_384), (1, 1024)],
    gpu: &[(1, 1024)],
};

/// All candidates, the best guess first. With `cores` given they all have that many, idle or not.
pub fn all(
    problem: &Problem,
    resources: &Resources,
    cores: Option<usize>,
) -> Vec<Candidate<Blocking>> {
    let products = problem.tiles().into_iter().fold(problem.count(), usize::saturating_mul);
    let fewest = resources.tuning(FEWEST_CORES).iter().filter(|&&(_, most)| products <= most);
    let fewer = FEWER_CORES.into_iter().chain(fewest.map(|&(count, _)| count));
    let counts = match cores {
        Some(cores) => vec![cores],
        None => fewer.filter(|&count| count < resources.cores).chain([resources.cores]).collect(),
    };
    let mut list: Vec<Candidate<Blocking>> = Vec::new();
    for count in counts {
        for (name, launch) in blockings(problem, &resources.on(count)) {
            let cores = cores.unwrap_or(busy_cores(problem, &launch, resources).min(count));
            if !list.iter().any(|known| (known.cores, known.launch) == (cores, launch)) {
                list.push(Candidate::new(name, cores, launch));
            }
        }
    }
    ranking::sort(problem, resources, &mut list);
    list
}

fn busy_cores(problem: &Problem, blocking: &Blocking, resources: &Resources) -> usize {
    match blocking.lattice {
        Some([rows, columns]) => (rows - 1) * resources.grid_columns + columns,
        None => (problem.panel_count(blocking) * blocking.split).max(1),
    }
}

/// Each named blocking that fits the target.
fn blockings(problem: &Problem, resources: &Resources) -> Vec<(String, Blocking)> {
    let [m, k, n] = problem.tiles().map(|tiles| tiles.max(1));
    let cut = |panel: [usize; 2], block| {
        shaped(problem, [m.div_ceil(panel[0]), n.div_ceil(panel[1])], block)
    };
    let mut blockings = Vec::new();
    let mut offer = |name: String, blocking: Option<Blocking>| {
        blockings.extend(blocking.map(|blocking| (name, blocking)))
    };

    let blocks: &[[usize; 2]] = match m {
        1 => &[[1, 8], [1, 4], [1, 1]],
        _ if n == 1 => &[[8, 1], [4, 1], [1, 1]],
        _ => &[[4, 2], [2, 4], [2, 2], [1, 1]],
    };
    let thin = m <= 2 && k >= 4;
    for &block @ [rows, columns] in blocks {
        let plain = cut(block, block);
        let cores_of_a_panel =
            resources.cores.checked_div(problem.panel_count(&plain)).unwrap_or(1);
        let split = cores_of_a_panel.min(k / 2).min(MAX_RANKS);
        let sharing = [(plain.movers, ""), (Movers::Both, "-both"), (Movers::BothByTile, "-tiles")];
        let kinds = if thin { 2 + usize::from(problem.strip.is_some() && columns == 8) } else { 1 };
        for (movers, suffix) in sharing.into_iter().take(kinds) {
            // A step of wide strips is long enough when it has a page in each bank.
            let longest = if columns == 8 || movers.period().is_some() { 8 } else { LONGEST_STEP };
            let plain = Blocking { movers, ..plain };
            let fit = |blocking| with_step(problem, resources, blocking, longest);
            let again = problem.panel_count(&plain) > resources.cores && plain.panels[1] > 1;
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
        let blocking = with_step(problem, resources, cut([side; 2], [4, 2]), LONGEST_STEP);
        offer(format!("panels-{side}x{side}"), blocking.filter(|_| m > 1 && n > 1));
    }
    for block @ [rows, columns] in [[2, 2], [4, 2]] {
        offer(format!("multicast-{rows}x{columns}"), lattice(problem, resources, block));
    }
    if m <= 2 && problem.height() <= resources.tuning(LONG_STEP_ROWS) {
        let long = blockings.iter().filter_map(|(name, blocking)| {
            Some((format!("{name}-long"), lengthened(problem, resources, blocking)?))
        });
        blockings.extend(long.collect::<Vec<_>>());
    }
    blockings.retain(|(_, blocking)| resources.packer_accumulates || problem.holds(blocking));
    blockings
}

/// The same blocking with longer steps. Only a long k gets steps that need a program of their own.
fn lengthened(problem: &Problem, resources: &Resources, blocking: &Blocking) -> Option<Blocking> {
    let k = problem.tiles()[1].div_ceil(blocking.split).max(1);
    let longest = if k > 4 * LONGEST_STEP { 2 * LONGEST_STEP } else { LONGEST_STEP };
    let long = Blocking { step: k.div_ceil(k.div_ceil(longest)), ..*blocking };
    (long.movers == Movers::Reader && problem.fits(&long, resources)).then_some(long)
}

/// The plainest blocking with these panels, and blocks that are no larger than `block`.
fn shaped(problem: &Problem, panels: [usize; 2], block: [usize; 2]) -> Blocking {
    let movers = match problem.capacity {
        Some(Capacity::Tensix(items)) if items.writer_reads_left => Movers::OneEach,
        _ => Movers::Reader,
    };
    let blocking = Blocking { movers, ..Blocking::plain(panels, block, 1) };
    let panel = problem.panel(&blocking);
    Blocking { block: [0, 1].map(|axis| block[axis].min(panel[axis])), ..blocking }
}

/// The blocking with the longest steps that fit, if any do.
fn with_step(
    problem: &Problem,
    resources: &Resources,
    blocking: Blocking,
    longest: usize,
) -> Option<Blocking> {
    let k = problem.tiles()[1].div_ceil(blocking.split).max(1);
    // Both movers have a share only if there are several steps.
    let longest = longest.min(if blocking.movers.period().is_some() { k.div_ceil(4) } else { k });
    let even = |step: usize| k.div_ceil(k.div_ceil(step));
    let mut blockings = (1..=longest).rev().map(|step| Blocking { step: even(step), ..blocking });
    blockings.find(|blocking| problem.fits(blocking, resources))
}

/// The largest rectangle of cores, with the largest panels that leave room for long enough steps.
fn lattice(problem: &Problem, resources: &Resources, block: [usize; 2]) -> Option<Blocking> {
    let [m, k, n] = problem.tiles();
    let columns = resources.cores.min(resources.grid_columns).min(n);
    let rows = (1 + (resources.cores - columns) / resources.grid_columns).min(m);
    if rows * columns < 2 || k == 0 {
        return None;
    }
    let mut panels = [rows, columns];
    while panels[0] <= m && panels[1] <= n {
        let lattice = Some([rows, columns]);
        let blocking =
            Blocking { lattice, movers: Movers::OneEach, ..shaped(problem, panels, block) };
        // Nothing is multiplied until the first step has come, so there should be several.
        let longest = (k / 8).clamp(4, LONGEST_STEP);
        let fair = with_step(problem, resources, blocking, longest)
            .filter(|blocking| 2 * blocking.step >= k.min(8));
        if fair.is_some() {
            return fair;
        }
        match problem.panel(&blocking) {
            [high, wide] if high >= wide => panels[0] += rows,
            _ => panels[1] += columns,
        }
    }
    None
}
