//! Matmul and gemv at ten times the work, which must take about ten times the time and the memory.

use std::fs;

use komorebi::{
    Format, Result, Session,
    half::bf16,
    ndarray::{ArrayView2, ShapeBuilder},
    ops::{Gemv, Matmul, Weights},
};

use crate::{Outcome, loaded::Loaded, measure::race};

/// A matrix of ones that takes no memory on the host.
fn ones(rows: usize, columns: usize) -> ArrayView2<'static, bf16> {
    ArrayView2::from_shape((rows, columns).strides((0, 1)), &[bf16::ONE; 8192]).expect("it fits")
}

fn matmul(session: &Session, times: usize) -> Result<Loaded> {
    let a = session.tensor(ones(2048 * times, 2048), Format::Bf16)?;
    let b = session.tensor(ones(2048, 2048), Format::Bf16)?;
    let plan = Matmul::of(&a, &b)?.plan(session)?;
    let c = plan.output()?;
    Loaded::new(&plan, plan.command(&a, &b, &c)?, c)
}

fn gemv(session: &Session, times: usize) -> Result<Loaded> {
    let weights = Weights::pack(session, ones(8192 * times, 8192), Format::Bf16)?;
    let plan = Gemv::builder(&weights, 1).plan(session)?;
    let y = plan.output()?;
    Loaded::new(&plan, plan.command(&plan.input(ones(1, 8192))?, &y)?, y)
}

/// The memory of a process and its children, with what they share counted once.
fn mebibytes(process: &str) -> f64 {
    let read = |file: String| fs::read_to_string(file).unwrap_or_default();
    let summary = read(format!("/proc/{process}/smaps_rollup"));
    let own = summary.lines().find_map(|line| line.strip_prefix("Pss:")?.strip_suffix("kB"));
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.map(|thread| read(format!("{}/children", thread.path().display()))).collect();
    own.and_then(|own| own.trim().parse().ok()).unwrap_or(f64::NAN) / 1024.0
        + children.split_whitespace().map(mebibytes).sum::<f64>()
}

pub fn run() -> Outcome {
    println!("| op | ms | at ten times | growth | MiB | at ten times | growth |");
    println!("|---|---|---|---|---|---|---|");
    type Op = fn(&Session, usize) -> Result<Loaded>;
    for (name, op, sum) in [("matmul", matmul as Op, 2048.0), ("gemv", gemv, 8192.0)] {
        let load = |times| -> Result<_> {
            let before = mebibytes("self");
            let loaded = op(&Session::open()?, times)?;
            Ok((loaded, mebibytes("self") - before))
        };
        let ((small, memory), (large, more_memory)) = (load(1)?, load(10)?);
        let [time, more_time] =
            race(3, 1, [&mut || small.call(), &mut || large.call()]).map(|time| time * 1e3);
        if !large.output()?.iter().all(|&value| value == sum) {
            return Err(format!("the large {name} is wrong").into());
        }
        let [time_growth, memory_growth] = [more_time / time, more_memory / memory];
        println!(
            "| {name} | {time:.1} | {more_time:.1} | {time_growth:.1} | {memory:.0} | \
             {more_memory:.0} | {memory_growth:.1} |"
        );
    }
    Ok(())
}
