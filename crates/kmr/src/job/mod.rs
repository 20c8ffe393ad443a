//! `kmr run`: a job file is the written form of programs, their tensors, and what to run.

mod commands;
mod file;
mod launches;
mod programs;
mod schema;
mod tensors;
mod threads;
mod values;

use std::{path::Path, time::Duration};

use komorebi::{Program, Session};

use commands::Commands;
use file::Job;
use launches::Launches;
use programs::Context;
use tensors::Tensors;

use crate::{Outcome, Result, cli, cli::Count, console};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub fn run(given: &cli::Run, outcome: &mut Outcome) -> Result<()> {
    let job = Job::read(&given.job)?;
    let (spec, shared) = (&job.spec, &given.shared);
    if spec.commands.is_empty() && spec.launches.is_empty() && spec.threads.is_empty() {
        return Err(
            job.lacks("`[[commands]]`, `[[launches]]` or `[[threads]]`, so nothing would run")
        );
    }
    if given.format.is_some() && names_every_format(&job) {
        console::note("warning: --format changes nothing: each tensor and buffer names its own");
    }
    let session = shared.open(outcome)?;
    let mut tensors = Tensors::make(&job, &session, given.format)?;
    tensors.prepare_results(&mut outcome.files)?;
    let (cores, format, fidelity) = (session.cores(), given.format, given.fidelity);
    let context = Context { job: &job, tensors: &tensors, cores, format, fidelity };
    let timeout = spec.limits.as_ref().and_then(|limits| limits.get_ref().timeout);
    let timeout = timeout.map_or(DEFAULT_TIMEOUT, |seconds| seconds.0);

    let counts = shared.counts();
    let several = counts.len() > 1;
    let compare = session.compare(counts.iter().map(|count| count.unwrap_or(Count::Max).of(cores)));
    let compare = if several { tensors.add_to(compare) } else { compare };
    let (mut counts, mut missed) = (counts.into_iter(), false);
    let compared = compare.run_with(|_, probe| {
        let count = counts.next().flatten();
        let rows = if spec.launches.is_empty() {
            Commands::new(&context, count)?.run(&session, timeout, shared.repeat, probe)?
        } else {
            Launches::new(&context, count)?.run(&session, timeout, shared.repeat, probe)?
        };
        // These are shown if a later count fails.
        outcome.comparison.runs.extend(rows.iter().cloned());
        let when = match count.filter(|_| several) {
            Some(Count::Exactly(count)) => format!(" with --cores {count}"),
            Some(Count::Max) => " with --cores max".into(),
            None => String::new(),
        };
        tensors.check(&when, outcome).inspect_err(|_| missed = true).map(|()| rows)
    });
    let verdict = match compared {
        Err(failure) if !missed => return Err(failure),
        compared => compared.map(|comparison| outcome.comparison = comparison),
    };
    // A wrong answer is saved too: it is what its author needs to look at.
    let saved = tensors.save(outcome);
    verdict.and(saved)
}

/// Checks a job as far as can be done with nothing run, and gives the programs that it would compile.
pub fn programs(path: &Path, session: &Session) -> Result<Vec<Program>> {
    let job = Job::read(path)?;
    let tensors = Tensors::make(&job, session, None)?;
    let cores = session.cores();
    let context = Context { job: &job, tensors: &tensors, cores, format: None, fidelity: None };
    Ok(if job.spec.launches.is_empty() {
        Commands::new(&context, None)?.programs
    } else {
        Launches::new(&context, None)?.programs.into_iter().map(|(program, _)| program).collect()
    })
}

fn names_every_format(job: &Job) -> bool {
    let mut buffers = job.spec.programs.iter().flat_map(|program| &program.get_ref().buffers);
    buffers.all(|buffer| buffer.format.is_some())
        && job.spec.tensors.values().all(|tensor| tensor.get_ref().format.is_some())
}
