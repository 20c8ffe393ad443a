//! Each op at ten times the work, which must take about ten times the time and the memory.

use std::fs;

use komorebi::{
    Format, Layout, Result, Session,
    half::bf16,
    ndarray::{Array2, ArrayView2, ShapeBuilder},
    ops::{Contraction, Gemv, Matmul, Operator, Weights},
};

use crate::{
    Outcome,
    loaded::Loaded,
    measure::{median, seconds},
};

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

/// An operator like that from the points of a hexahedron to its faces: 96 x 64, 4 entries a row.
fn operator<const PANELS: bool>(session: &Session, times: usize) -> Result<Loaded> {
    let entry = |(i, j)| if j / 4 == i % 16 { 1.0 / (2 + i + j) as f32 } else { 0.0 };
    let n = times * 100_000;
    let plan = Operator::builder(&Array2::from_shape_fn((96, 64), entry), n);
    let plan = plan.panels(PANELS).plan(session)?;
    let shape = if PANELS { [n.div_ceil(1024), 64 * 1024] } else { [64, n] };
    let (b, c) = (session.zeros_in(shape, Format::F32, Layout::Row)?, plan.output()?);
    Loaded::new(&plan, plan.command(&b, &c)?, c)
}

fn contraction(session: &Session, times: usize) -> Result<Loaded> {
    let plan = Contraction::builder(&Array2::<f64>::ones((8, 8)), times * 32_768).plan(session)?;
    let v = plan.output()?;
    Loaded::new(&plan, plan.command(&plan.output()?, 1, &v)?, v)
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
    let ops: [(&str, Op, Option<f32>); 5] = [
        ("matmul", matmul, Some(2048.0)),
        ("gemv", gemv, Some(8192.0)),
        ("operator in panels", operator::<true>, None),
        ("operator in rows", operator::<false>, None),
        ("contraction", contraction, None),
    ];
    for (name, op, sum) in ops {
        let load = |times| -> Result<_> {
            let before = mebibytes("self");
            let loaded = op(&Session::open()?, times)?;
            loaded.call();
            Ok((loaded, mebibytes("self") - before))
        };
        let ((small, memory), (large, more_memory)) = (load(1)?, load(10)?);
        // Ten small calls last as long as a large one, so the machine's noise meets both alike.
        let pair = |_| {
            [seconds(|| (0..10).for_each(|_| small.call())) * 1e2, seconds(|| large.call()) * 1e3]
        };
        let pairs: Vec<_> = (0..if name == "matmul" { 5 } else { 15 }).map(pair).collect();
        let [time, more_time] = [0, 1].map(|side| median(pairs.iter().map(|p| p[side]).collect()));
        if let Some(sum) = sum
            && !large.output::<f32>()?.iter().all(|&value| value == sum)
        {
            return Err(format!("the large {name} is wrong").into());
        }
        let time_growth = median(pairs.iter().map(|[small, large]| large / small).collect());
        let memory_growth = more_memory / memory;
        println!(
            "| {name} | {time:.1} | {more_time:.1} | {time_growth:.1} | {memory:.0} | \
             {more_memory:.0} | {memory_growth:.1} |"
        );
    }
    Ok(())
}
