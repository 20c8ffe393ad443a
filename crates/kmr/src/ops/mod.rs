//! The subcommands that run one of the library's ops on arrays from files.

mod matmul;

use std::time::{Duration, Instant};

use komorebi::{Command, Load, Program, Session};

pub use matmul::matmul;

use crate::{
    Outcome, Result,
    files::{Array, Destination},
    outcome::Samples,
};

/// Loads a plan's program, and runs its command `repeat` times.
fn measure(
    session: &Session,
    program: &Program,
    command: &Command,
    patience: Duration,
    repeat: u32,
) -> Result<Samples> {
    let run = session.load(Load::new(program).deadline(patience))?;
    let mut samples = Samples::default();
    for _ in 0..repeat {
        let start = Instant::now();
        let event = run.wait(run.submit(command.clone())?, patience)?;
        samples.add(event.elapsed(), start.elapsed());
    }
    run.stop()?;
    Ok(samples)
}

fn save(destination: &Destination, result: &Array, outcome: &mut Outcome) -> Result<()> {
    destination.stage(result)?.commit()?;
    outcome.notes.push(format!("wrote {}, {:?}", destination.path().display(), result.shape()));
    Ok(())
}
