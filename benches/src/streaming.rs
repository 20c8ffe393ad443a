//! How the time and the memory of an operator and a contraction grow at ten times the work.

use std::{error::Error, fs};

use komorebi::{
    Command, Format, Layout, Load, Session, Tensor,
    ndarray::Array2,
    ops::{Contraction, Operator, Plan},
};

use crate::{
    Outcome,
    measure::{PATIENCE, race},
};

type Cost = Result<[f64; 2], Box<dyn Error>>;

/// The MB that this process's children have touched: the emulator's worker, with its DRAM and L1.
fn worker_megabytes() -> Result<f64, Box<dyn Error>> {
    let mut kilobytes = 0.0;
    for task in fs::read_dir("/proc/self/task")? {
        for child in fs::read_to_string(task?.path().join("children"))?.split_whitespace() {
            let status = fs::read_to_string(format!("/proc/{child}/status"))?;
            let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
            kilobytes += peak.unwrap_or("0").trim_end_matches("kB").trim().parse::<f64>()?;
        }
    }
    Ok(kilobytes * 1.024e-3)
}

/// Milliseconds and MB.
fn cost(plan: &impl Plan, command: &Command) -> Cost {
    let run = plan.session().load(Load::new(plan.program()).deadline(PATIENCE))?;
    let once = || run.submit(command.clone()).and_then(|handle| run.wait(handle, PATIENCE));
    once()?;
    let [seconds] = race(1, 7, [&mut || drop(once().expect("it has run before"))]);
    Ok([seconds * 1e3, worker_megabytes()?])
}

/// An operator like that from the points of a hexahedron to its faces: 96 x 64, 4 entries a row.
fn operator(n: usize, panels: bool) -> Cost {
    let entry = |(i, j)| if j / 4 == i % 16 { 1.0 / (2 + i + j) as f32 } else { 0.0 };
    let session = Session::open()?;
    let plan = Operator::builder(&Array2::from_shape_fn((96, 64), entry), n);
    let plan = plan.panels(panels).plan(&session)?;
    let shape = if panels { [n.div_ceil(1024), 64 * 1024] } else { [64, n] };
    let b: Tensor = session.zeros_in(shape, Format::F32, Layout::Row)?;
    cost(&plan, &plan.command(&b, &plan.output()?)?)
}

fn contraction(elements: usize) -> Cost {
    let plan = Contraction::builder(&Array2::<f64>::ones((8, 8)), elements);
    let plan = plan.plan(&Session::open()?)?;
    cost(&plan, &plan.command(&plan.output()?, 1, &plan.output()?)?)
}

pub fn run() -> Outcome {
    println!("| work | ms | at ten times | factor | MB | at ten times | factor |");
    println!("|---|---|---|---|---|---|---|");
    let cases: [(&str, &dyn Fn(usize) -> Cost); 3] = [
        ("a 96 x 64 operator in f32, n = 100,000, panels", &|times| {
            operator(times * 100_000, true)
        }),
        ("the same in rows", &|times| operator(times * 100_000, false)),
        ("a contraction of 32,768 elements in f64", &|times| contraction(times * 32_768)),
    ];
    for (name, cost) in cases {
        let (once, ten) = (cost(1)?, cost(10)?);
        let cells = |i: usize| format!("{:.1} | {:.1} | {:.1}", once[i], ten[i], ten[i] / once[i]);
        println!("| {name} | {} | {} |", cells(0), cells(1));
    }
    Ok(())
}
