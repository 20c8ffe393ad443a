//! A matrix product, C = 2 A B + C, and then the tuner's pick for the card.

use std::time::Duration;

use komorebi::{
    Format, Session,
    ndarray::Array2,
    ops::{Aim, Matmul, Plan, Tuner},
};

fn main() -> komorebi::Result<()> {
    // Small integers, so that the answer is exact.
    let numbers = |shape, seed: usize| {
        Array2::from_shape_fn(shape, |(i, j)| ((i * i + j * seed + i * j) % 7) as f32 - 3.0)
    };
    let (a, b, c) = (numbers((100, 150), 1), numbers((150, 70), 2), numbers((100, 70), 3));
    let expected = 2.0 * a.dot(&b) + &c;

    let session = Session::open()?;
    let (a, b) = (session.tensor(&a, Format::Bf16)?, session.tensor(&b, Format::Bf16)?);
    let builder = Matmul::of(&a, &b)?.alpha(2.0).beta(1.0).output_format(Format::F32);
    let guess = builder.plan(&session)?;

    // The first tuning tries every candidate. Later ones find the winner in the cache.
    let tuning = Tuner::new().aim(Aim::Device).tune(&guess)?;
    let tuned = tuning.best.expect("some candidate is right");

    for (how, plan) in [("guessed", guess), ("tuned", tuned)] {
        let c = session.tensor(&c, Format::F32)?;
        let run = session.load(plan.program())?;
        let event = run.wait(run.submit(plan.command(&a, &b, &c)?)?, Duration::from_secs(10))?;
        run.stop()?;

        assert_eq!(c.read::<f32, _>()?, expected);
        let (name, cores) = (&plan.candidate().name, plan.cores());
        println!("{how}: {name} on {cores} cores is correct, in {}", event.elapsed());
    }
    Ok(())
}
