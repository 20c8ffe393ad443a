//! `kmr run`: a job file is the written form of programs, their tensors, and what to run.

mod arguments;
mod buffers;
mod commands;
mod defines;
mod expected;
mod file;
mod formats;
mod launches;
mod placement;
mod prepare;
mod programs;
mod schema;
mod seeds;
mod tensors;
mod threads;
mod values;
mod views;

pub use file::Job;
pub use prepare::{Overrides, Prepared};

use crate::{Failure, Outcome, Result, cli, console};

/// What the SDK's messages call a limit, and what a job calls it.
const KEYS: [(&str, &str); 7] = [
    ("`Load::deadline`", "`[limits] deadline`"),
    ("`Load::wait_limit`", "`[limits] wait_limit`"),
    ("`Load::depth`", "`[limits] depth`"),
    ("`SessionBuilder::timeout`", "`[limits] timeout`"),
    ("`timeout`", "`[limits] timeout`"),
    ("`Thread::deadline`", "`[[threads]] deadline`"),
    ("`Duration::MAX`", "`inf`"),
];

/// Makes a message name the job's keys in place of the SDK's settings.
pub fn with_keys(failure: Failure) -> Failure {
    failure.renamed(&KEYS)
}

pub fn run(given: &cli::Run, outcome: &mut Outcome) -> Result<()> {
    let (job, shared) = (Job::open(&given.job, &mut outcome.files)?, &given.shared);
    if given.format.is_some() && names_every_format(&job) {
        console::note("warning: --format changes nothing: each tensor and buffer names its own");
    }
    given.seeds.map_or(Ok(()), |count| seeds::sweep(&job, given, count, outcome))?;
    let (session, counts) = (shared.open(job.session(), outcome)?, shared.counts());
    let overrides = Overrides { format: given.format, fidelity: given.fidelity, counts: &counts };
    // If nothing runs there is no trace, and its file may be a header that was not found out yet.
    let prepared = Prepared::new(&job, &session, overrides, &mut outcome.files)
        .inspect_err(|_| outcome.trace = None)?;
    let mut missed = false;
    let compared = prepared.run_counts(shared, outcome, &mut missed);
    let verdict = match compared {
        Err(failure) if !missed => return Err(failure),
        compared => compared.map(|comparison| outcome.comparison = comparison),
    };
    // A wrong answer is saved too: it is what its author needs to look at.
    let saved = prepared.tensors.save(outcome);
    verdict.and(saved)
}

fn names_every_format(job: &Job) -> bool {
    let mut buffers = job.spec.programs.iter().flat_map(|program| &program.get_ref().buffers);
    buffers.all(|buffer| buffer.format.is_some())
        && job
            .spec
            .tensors
            .values()
            .map(|it| it.get_ref())
            .all(|it| it.format.is_some() || it.view.is_some())
}
