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
mod tensors;
mod threads;
mod values;
mod views;

pub use file::Job;
pub use prepare::{Overrides, Prepared};

use crate::{Failure, Outcome, Result, cli, cli::Count, console, failure::Blame};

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
    let (session, counts) = (shared.open(job.session(), outcome)?, shared.counts());
    let overrides = Overrides { format: given.format, fidelity: given.fidelity, counts: &counts };
    // If nothing runs there is no trace, and its file may be a header that was not found out yet.
    let prepared = Prepared::new(&job, &session, overrides, &mut outcome.files)
        .inspect_err(|_| outcome.trace = None)?;
    let tensors = &prepared.tensors;

    let (several, cores) = (counts.len() > 1, session.cores());
    let compare = session.compare(counts.iter().map(|count| count.unwrap_or(Count::Max).of(cores)));
    let compare = if several { tensors.add_to(compare) } else { compare };
    let (mut counts, mut missed) = (counts.iter().copied(), false);
    let compared = compare.run_with(|_, probe| {
        let count = counts.next().flatten();
        let rows = prepared.run(count, shared.repeat, probe)?;
        // These are shown if a later count fails.
        outcome.comparison.runs.extend(rows.iter().cloned());
        let when = match count.filter(|_| several) {
            Some(Count::Exactly(count)) => format!(" with --cores {count}"),
            Some(Count::Max) => " with --cores max".into(),
            None => String::new(),
        };
        tensors.check(&when, outcome).inspect_err(|_| missed = true).map(|()| rows)
    });
    let compared = compared.map_err(|failure| match prepared.context().default_format_note() {
        Some(note) if failure.blame == Blame::Kernel => failure.with_note(note),
        _ => failure,
    });
    let verdict = match compared {
        Err(failure) if !missed => return Err(failure),
        compared => compared.map(|comparison| outcome.comparison = comparison),
    };
    // A wrong answer is saved too: it is what its author needs to look at.
    let saved = tensors.save(outcome);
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
