//! `kmr matmul`.

use std::time::{Duration, Instant};

use komorebi::{Command, Layout, Load, Program, Session, ops::Matmul};

use crate::{
    Failure, Outcome, Result, cli,
    files::{self, Array, Destination},
    outcome::Samples,
};

pub fn matmul(given: &cli::Matmul, outcome: &mut Outcome) -> Result<()> {
    let destination = Destination::new(&given.output)?;
    let (a, b) = (files::read(&given.a)?, files::read(&given.b)?);
    let mismatch = |problem: &str| {
        let (a_file, b_file) = (given.a.display(), given.b.display());
        let (a, b) = (a.shape(), b.shape());
        Failure::shape(format!("{a_file} is {a:?} and {b_file} is {b:?}; {problem}"))
    };
    // As in numpy, a vector is a row on the left and a column on the right, and leaves no axis.
    let ([k] | [_, k], [inner] | [inner, _]) = (a.shape(), b.shape()) else {
        return Err(mismatch("each must be a matrix or a vector"));
    };
    if k != inner {
        return Err(mismatch(&format!("A's {k} columns must match B's {inner} rows")));
    }
    let (rows, columns) = (&a.shape()[..a.shape().len() - 1], &b.shape()[1..]);
    let shape = [rows, columns].concat();
    let (m, k, n) = (rows.iter().product(), *k, columns.iter().product());

    let session = given.shared.open()?;
    outcome.target = session.target().name();
    let builder = Matmul::builder(m, k, n).format(given.format).fidelity(given.fidelity);
    let plans = given.shared.counts().into_iter().map(|count| match count {
        Some(count) => builder.clone().cores(count.of(session.cores())).plan(&session),
        None => builder.clone().plan(&session),
    });
    let plans = plans.collect::<Result<Vec<_>, _>>()?;
    let a = a.reshape(&[m, k])?.upload(&session, given.format, Layout::Tile)?;
    let b = b.reshape(&[k, n])?.upload(&session, given.format, Layout::Tile)?;

    let mut product = None;
    for plan in plans {
        let c = product.insert(plan.output()?);
        let command = plan.command(&a, &b, c)?;
        let samples =
            measure(&session, plan.program(), &command, plan.patience(), given.shared.repeat)?;
        outcome.runs.push(samples.row(0, "matmul", plan.cores()));
    }
    let product = product.expect("there is at least one count");
    save(&destination, &Array::of(&product)?.reshape(&shape)?, outcome)
}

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
