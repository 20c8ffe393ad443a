//! Timing contenders fairly on a noisy machine.

use std::{
    env,
    error::Error,
    fs,
    num::NonZero,
    thread,
    time::{Duration, Instant},
};

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// The timeout of every wait.
pub const TIMEOUT: Duration = Duration::from_secs(600);

/// Thread pools spin for a while after their work, and would take a CPU from the next contender.
const COOL_DOWN: Duration = Duration::from_millis(120);

/// The share of the processors that other processes may use.
const MAX_LOAD: f64 = 0.1;

/// The value after a flag of the command line.
pub fn flag(name: &str) -> Option<String> {
    env::args().skip_while(|word| word != name).nth(1)
}

/// Whether the command line has a flag that takes no value.
pub fn switch(name: &str) -> bool {
    env::args().any(|word| word == name)
}

/// Whether to run a row: `--only TEXT` picks those whose first cell has that text.
pub fn wanted(row: &str) -> bool {
    flag("--only").is_none_or(|text| row.contains(&text))
}

/// Refuses to go on while other processes use the processors. Peers suffer more from that than the
/// emulator does, so its ratios would flatter it.
pub fn require_quiet() -> Outcome {
    // The first line has hundredths of a second by use, of which the fourth and the fifth are idle.
    let busy = || -> Outcome<f64> {
        let text = fs::read_to_string("/proc/stat")?;
        let ticks = text.split_whitespace().skip(1).take(8).map(str::parse::<f64>);
        let ticks = ticks.collect::<Result<Vec<_>, _>>()?;
        Ok((ticks.iter().sum::<f64>() - ticks[3] - ticks[4]) / 100.0)
    };
    let mut load = 0.0;
    for _ in 0..4 {
        let before = busy()?;
        let waited = seconds(|| thread::sleep(3 * COOL_DOWN));
        load = (busy()? - before) / waited;
        if load < MAX_LOAD * threads() as f64 {
            return Ok(());
        }
    }
    Err(format!(
        "other processes keep {load:.1} processors busy, so ratios would mislead; stop them"
    )
    .into())
}

/// The threads that the emulator uses, and that each peer is given.
pub fn threads() -> usize {
    let set = env::var("KOMOREBI_THREADS").ok().and_then(|threads| threads.parse().ok());
    set.unwrap_or_else(|| thread::available_parallelism().map_or(1, NonZero::get))
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

/// The median seconds of each contender. They take `turns` turns each, one after the other; a turn
/// is one call to warm up and then `calls` that are timed.
pub fn race<const N: usize>(
    turns: usize,
    calls: usize,
    mut contenders: [&mut dyn FnMut(); N],
) -> [f64; N] {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..turns {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            thread::sleep(COOL_DOWN);
            contender();
            times.extend((0..calls).map(|_| seconds(&mut *contender)));
        }
    }
    times.map(median)
}

/// Repeatable numbers from -1 to 1 that bf16 holds exactly.
pub fn numbers(count: usize, seed: u64) -> Vec<f32> {
    let mut state = seed;
    let next = |_| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        f32::from((state >> 56) as u8 as i8) / 128.0
    };
    (0..count).map(next).collect()
}
