//! Each op's default candidate beside the tuner's best, over a sweep of shapes.

use std::env;

use komorebi::{
    Format, Session,
    ndarray::Array2,
    ops::{Contraction, Elementwise, Gemv, Matmul, Operator, Plan, Tuner, Verdict, Weights},
};

use crate::{
    Outcome,
    measure::{switch, wanted},
};

/// A default that seems slower than this is tuned again, since each time is only an upper bound.
const CLOSE: f64 = 1.15;
const MAX_TUNINGS: usize = 4;

fn row(work: &str, plan: &impl Plan) -> Outcome {
    if !wanted(work) {
        return Ok(());
    }
    let candidates = plan.candidates();
    let mut tuner = Tuner::new().fresh().records(env::current_exe()?.with_file_name("tunings"));
    let mut times = vec![f64::INFINITY; candidates.len()];
    let mut best = 0;
    for _ in 0..MAX_TUNINGS {
        for (least, tried) in times.iter_mut().zip(tuner.tune(plan)?.outcomes) {
            let Verdict::Timed(time) = tried.verdict else {
                return Err(format!("{work}: {tried:?}").into());
            };
            *least = least.min(time);
        }
        best = (0..times.len()).min_by(|&a, &b| times[a].total_cmp(&times[b])).unwrap_or(0);
        if times[0] < CLOSE * times[best] {
            break;
        }
    }
    let name = |index: usize| format!("{} on {}", candidates[index].name, candidates[index].cores);
    let ratio = times[0] / times[best];
    println!("| {work} | {} | {:.0} | {} | {ratio:.2} |", name(0), times[0], name(best));
    for index in (0..times.len()).filter(|_| switch("--all")) {
        println!("| | {} | {:.0} | | |", name(index), times[index]);
    }
    Ok(())
}

pub fn run() -> Outcome {
    println!("| work | default | us | best | times as long |\n|---|---|---|---|---|");
    let session = Session::open()?;
    for [m, k, n] in [[64; 3], [128; 3], [256; 3], [512; 3], [96, 2000, 96], [1000, 100, 700]] {
        row(&format!("matmul {m} x {k} x {n}"), &Matmul::builder(m, k, n).plan(&session)?)?;
    }
    for [m, k, n] in [[128; 3], [512; 3]] {
        let plan = Matmul::builder(m, k, n).format(Format::F32).plan(&session)?;
        row(&format!("f32 matmul {m} x {k} x {n}"), &plan)?;
    }
    for [k, n] in [[576, 192], [576, 576], [1536, 576], [576, 1536], [4096, 128], [2048, 2048]] {
        let weights = Weights::pack(&session, &Array2::<f32>::ones((n, k)), Format::Bf16)?;
        for m in [1, 8, 32] {
            row(&format!("gemv {m} x {k} x {n}"), &Gemv::builder(&weights, m).plan(&session)?)?;
        }
    }
    let a = Array2::from_shape_fn((24, 16), |(i, j)| f64::from(j / 4 == i % 4) / (2 + j) as f64);
    for (n, panels) in [(2000, false), (2000, true), (200_000, false), (200_000, true)] {
        let plan = Operator::builder(&a, n).panels(panels).plan(&session)?;
        row(
            &format!("operator on {n} columns in {}", if panels { "panels" } else { "rows" }),
            &plan,
        )?;
    }
    for elements in [64, 4096] {
        let plan = Contraction::builder(&Array2::<f64>::ones((8, 8)), elements).plan(&session)?;
        row(&format!("contraction of {elements} elements"), &plan)?;
    }
    for side in [64, 256, 2048] {
        let plan = Elementwise::builder(&session.zeros([side; 2], Format::Bf16)?).plan(&session)?;
        row(&format!("elementwise {side} x {side}"), &plan)?;
    }
    Ok(())
}
