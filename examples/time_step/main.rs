//! A solver that loads once: heat spreads along 64 rods for 1,000 steps, and no tensor leaves the
//! device. A step is three operators and an axpy, and the dispatcher replays it as a graph.

use std::{f64::consts::PI, time::Duration};

use komorebi::{
    Load, Session,
    engines::Graph,
    ndarray::Array2,
    ops::{Elementwise, Operator, Plan},
};

const POINTS: usize = 7;
const RODS: usize = 64;
const STEPS: u32 = 1000;
const TIME_STEP: f32 = 0.02;
const CONDUCTIVITY: f32 = 0.25;

fn main() -> komorebi::Result<()> {
    // A column is a rod, whose ends are held at 0. There is a face on each side of each point.
    let difference = Array2::from_shape_fn((POINTS + 1, POINTS), |(face, point)| {
        f32::from(face == point) - f32::from(face == point + 1)
    });
    let session = Session::open()?;
    let operator = |a: &Array2<f32>| Operator::builder(a, RODS).cores(1).plan(&session);
    let to_slope = operator(&difference)?;
    let to_flux = operator(&(Array2::eye(POINTS + 1) * -CONDUCTIVITY))?;
    let to_rate = operator(&difference.t().to_owned())?;

    let angle = PI / (POINTS + 1) as f64;
    let start = Array2::from_shape_fn((POINTS, RODS), |(point, rod)| {
        (rod + 1) as f64 * (angle * (point + 1) as f64).sin()
    });
    let heat = to_slope.upload(&start)?;
    let (slope, flux, rate) = (to_slope.output()?, to_flux.output()?, to_rate.output()?);
    let update = Elementwise::builder(&heat).cores(1).plan(&session)?;

    // Each program has a core of its own.
    let load = Load::new(to_slope.program())
        .and(&to_flux.program().on(1..2))
        .and(&to_rate.program().on(2..3))
        .and(&update.program().on(3..4));
    let run = session.load(load)?;
    let mut step = Graph::chain(
        "step",
        [
            to_slope.command(&heat, &slope)?,
            to_flux.command(&slope, &flux)?,
            to_rate.command(&flux, &rate)?,
            update.axpy(TIME_STEP, &rate, &heat)?,
        ],
    );
    step.repeat(STEPS);
    let upload = run.upload(&step)?;
    run.start(&upload, ())?;
    run.drain(Duration::from_secs(60))?;

    // A sine keeps its shape, and shrinks by the same factor in each step.
    let factor = 1.0 - f64::from(TIME_STEP * CONDUCTIVITY) * (2.0 - 2.0 * angle.cos());
    let left = factor.powf(STEPS.into());
    let errors = (to_slope.download::<f64>(&heat)? / start / left - 1.0).abs();
    let error = errors.into_iter().max_by(f64::total_cmp).unwrap_or(0.0);
    assert!(error < 1e-4, "the heat is off by {error} of its value");
    println!("after {STEPS} steps {:.1}% of the heat is left, right to {error:.1e}", 100.0 * left);
    run.stop()
}
