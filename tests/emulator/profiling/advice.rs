//! Plants a bottleneck, follows the profile's first advice, and holds the gain to its estimate.

use komorebi::{
    Buffer, Fidelity, Format, Grid, Program, Result, include_kernels,
    trace::{Summary, Trace},
};
use test_support::line_of;

komorebi::handlers!("planted/handlers.h");

/// The most by which the modelled gain and its estimate may differ, as a factor.
const MAX_FACTOR: f64 = 1.5;

/// A run of the planted pipeline. `handlers.h` explains its arguments.
#[derive(Clone, Copy)]
pub(super) struct Case {
    pub grid: [u32; 2],
    pub cores: usize,
    pub commands: usize,
    pub pages: usize,
    pub fidelity: Fidelity,
    pub tiles: u32,
    pub extra: u32,
    pub block: u32,
    pub bytes: u32,
    pub quarters: u32,
    pub shared: bool,
    pub distinct: u32,
    pub turns: u32,
    pub functions: u32,
    pub products: u32,
    pub broadcasts: bool,
    pub keeps: bool,
}

/// Two cores that only read, and have no bottleneck to speak of.
pub(super) const PLAIN: Case = Case {
    grid: [2, 1],
    cores: 2,
    commands: 1,
    pages: 16,
    fidelity: Fidelity::HiFi4,
    tiles: 64,
    extra: 0,
    block: 8,
    bytes: 2048,
    quarters: 0,
    shared: false,
    distinct: u32::MAX,
    turns: 0,
    functions: 0,
    products: 0,
    broadcasts: false,
    keeps: false,
};

impl Case {
    /// The commands' own modelled microseconds, and their trace.
    pub fn run(self) -> Result<(f64, Trace)> {
        let Self { tiles, extra, block, bytes, quarters, distinct, turns, .. } = self;
        let Self { functions, products, keeps, grid: [columns, rows], .. } = self;
        let session = test_support::emulator().grid(Grid::new(columns, rows)).trace(true).open()?;
        let apart = if self.shared { 0 } else { tiles.min(distinct) };
        let pages = apart as usize * (self.cores - 1) + (tiles + extra).min(distinct) as usize;
        let source = &session.zeros([pages, 32, 32], Format::Bf16)?;
        let program = Program::builder("planted")
            .kernels(include_kernels!("planted"))
            .buffer(Buffer::tiles(0, self.pages, Format::Bf16))
            .semaphore(0)
            .fidelity(self.fidelity);
        let (x, y) = session.noc_coordinates(self.cores - 1).unwrap();
        let corner = if self.broadcasts { [x, y] } else { [0; 2] };
        let work = Work {
            source,
            tiles,
            extra,
            block,
            bytes,
            quarters,
            apart,
            distinct,
            turns,
            functions,
            products,
            corner,
            keeps,
        };
        let (run, command) = (session.load(&program.build()?)?, work.on(0..self.cores));
        let times =
            (0..self.commands).map(|_| Ok(run.call(command.clone())?.elapsed().microseconds()));
        Ok((times.sum::<Result<_>>()?, session.trace()?))
    }
}

/// The first advice for `planted` has these words, and `follow` makes the edit that it names.
#[track_caller]
fn check(planted: Case, words: &str, follow: impl Fn(&str) -> Case) -> [Summary; 2] {
    let (before, trace) = planted.run().unwrap();
    let summary = trace.summary();
    assert!((summary.time_us() - before).abs() < 1e-6, "{before} us, and\n{summary}");
    let all = summary.advice();
    assert!(all.is_sorted_by(|a, b| a.saves_us >= b.saves_us), "{summary}");
    assert!(all.iter().all(|advice| advice.saves_us >= 0.05 * before), "{summary}");
    assert!(all.first().is_some_and(|advice| advice.text.contains(words)), "{summary}");

    let (after, trace) = follow(&all[0].text).run().unwrap();
    let (gain, estimate) = (before - after, all[0].saves_us);
    println!("{words}: {before:.1} us, estimated gain {estimate:.1}, modelled gain {gain:.1}");
    let within = (estimate / MAX_FACTOR..=estimate * MAX_FACTOR).contains(&gain);
    assert!(within, "the gain is {gain} us, after\n{summary}\nand now\n{}", trace.profile());
    [summary, trace.summary()]
}

#[test]
fn a_barrier_for_each_read_is_cured_by_blocks() {
    let planted = Case { block: 1, pages: 2, ..PLAIN };
    let [before, after] = check(planted, "issue 8 transfers before each barrier", |_| PLAIN);
    let line = line_of(include_str!("planted/reader.cpp"), "noc_async_read_barrier(0)");
    assert!(before.advice()[0].text.contains(&format!("reader.cpp:{line})")), "{before}");

    let table = before.beside(&after);
    let row = |name: &str| table.lines().find(|row| row.starts_with(name)).unwrap_or_default();
    let times = [before.time_us(), after.time_us(), after.time_us() - before.time_us()];
    let words = Vec::from_iter(row("time").split_whitespace().skip(1).step_by(2));
    assert_eq!(words, times.map(|us| format!("{us:.1}")), "{table}");
    assert!(row("path: reader: noc_async_read_barrier(0);").contains(" -"), "{table}");
    assert!(row("DRAM moved").ends_with("+0 B"), "{table}");
}

#[test]
fn a_buffer_of_one_block_is_cured_by_more_pages() {
    let planted = Case { pages: 8, products: 1, ..PLAIN };
    check(planted, "give buffer 0 more pages", |_| Case { pages: 16, ..planted });
}

#[test]
fn one_core_with_most_of_the_work_is_cured_by_sharing_it_evenly() {
    let even = Case { grid: [4, 4], cores: 8, tiles: 24, products: 1, functions: 3, ..PLAIN };
    let [before, _] = check(Case { tiles: 16, extra: 64, ..even }, "the same amount", |_| even);
    let text = before.to_string();
    let times = text.split("balance: core 0 works ").nth(1).and_then(|it| it.split(' ').next());
    assert!((4.7..=5.0).contains(&times.unwrap().parse::<f64>().unwrap()), "{text}");
    assert!(!text.contains("twice as many"), "{text}");
}

#[test]
fn work_on_few_of_the_cores_is_cured_by_more() {
    let planted = Case { grid: [4, 2], products: 4, functions: 2, ..PLAIN };
    check(planted, "on 2 cores among twice as many", |_| Case { cores: 4, tiles: 32, ..planted });
}

#[test]
fn many_functions_are_cured_by_halving_them() {
    let planted = Case { products: 1, functions: 6, ..PLAIN };
    let [before, _] = check(planted, "the SFPU", |_| Case { functions: 3, ..planted });
    assert!(before.to_string().contains("by zone: `function` 8"), "{before}");
}

#[test]
fn products_in_many_passes_are_cured_by_a_lower_fidelity() {
    let planted = Case { products: 16, ..PLAIN };
    check(planted, "a lower fidelity", |_| Case { fidelity: Fidelity::HiFi2, ..planted });
}

#[test]
fn a_loop_in_the_reader_is_cured_by_halving_it() {
    let planted = Case { turns: 1000, ..PLAIN };
    check(planted, "halve the plain C++", |_| Case { turns: 500, ..planted });
}

#[test]
fn a_row_that_reads_over_one_link_is_cured_by_the_other_noc() {
    let planted =
        Case { grid: [12, 10], cores: 8, tiles: 128, block: 32, pages: 64, quarters: 4, ..PLAIN };
    check(planted, "reads of DRAM to the other NoC", |advice| {
        let shares = ["move all", "move three quarters", "move half", "move a quarter"];
        let stay = shares.iter().position(|share| advice.starts_with(share)).unwrap();
        Case { quarters: stay as u32, ..planted }
    });
}

#[test]
fn cores_that_all_read_the_same_are_cured_by_a_broadcast() {
    let planted = Case { grid: [12, 10], cores: 120, pages: 64, shared: true, ..PLAIN };
    let [before, _] = check(planted, "and broadcast", |_| Case { broadcasts: true, ..planted });
    assert!(before.to_string().contains("moved 15.73 MB for 131072 B of tensors"), "{before}");
}

#[test]
fn a_core_that_reads_the_same_again_is_cured_by_keeping_it() {
    let planted = Case { distinct: 16, tiles: 128, ..PLAIN };
    check(planted, "keep in L1", |_| Case { keeps: true, ..planted });
}

#[test]
fn dram_at_its_peak_is_cured_by_fewer_bytes() {
    let planted = Case { grid: [12, 10], cores: 120, block: 16, pages: 32, quarters: 1, ..PLAIN };
    check(planted, "half the bytes", |_| Case { bytes: 1024, ..planted });
}

#[test]
fn many_short_commands_are_cured_by_one_long_one() {
    let planted = Case { commands: 8, tiles: 8, ..PLAIN };
    check(planted, "these 8 commands in one", |_| PLAIN);
}
