//! A solver that loads once: heat spreads along 64 rods for 1,000 steps, and no tensor leaves the
//! device. A step is three operators and an axpy, and the device replays it as a sequence.

use std::f64::consts::PI;

use komorebi::{Session, ndarray::Array2, ops::Operator};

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
    let operator = |a: &Array2<f32>| Operator::builder(a, RODS).plan(&session);
    let to_slope = operator(&difference)?;
    let to_flux = operator(&(Array2::eye(POINTS + 1) * -CONDUCTIVITY))?;
    let to_rate = operator(&difference.t().to_owned())?;

    let angle = PI / (POINTS + 1) as f64;
    let start = Array2::from_shape_fn((POINTS, RODS), |(point, rod)| {
        (rod + 1) as f64 * (angle * (point + 1) as f64).sin()
    });
    let heat = to_slope.upload(&start)?;

    // The four programs share cores, and each step waits for the one whose output it reads.
    let mut solver = session.record("heat");
    solver.repeat(STEPS, |step| {
        let mut last = heat.clone();
        for (name, operator) in [("slope", &to_slope), ("flux", &to_flux), ("rate", &to_rate)] {
            let next = step.output(operator)?;
            step.call(operator.command(&last, &next)?).label(name);
            last = next;
        }
        step.axpy(TIME_STEP, &last, &heat)
    })?;
    solver.load()?.run(())?;

    // A sine keeps its shape, and shrinks by the same factor in each step.
    let factor = 1.0 - f64::from(TIME_STEP * CONDUCTIVITY) * (2.0 - 2.0 * angle.cos());
    let left = factor.powf(STEPS.into());
    let errors = (to_slope.download::<f64>(&heat)? / start / left - 1.0).abs();
    let error = errors.into_iter().max_by(f64::total_cmp).unwrap_or(0.0);
    assert!(error < 1e-4, "the heat is off by {error} of its value");
    println!("after {STEPS} steps {:.1}% of the heat is left, right to {error:.1e}", 100.0 * left);
    Ok(())
}
