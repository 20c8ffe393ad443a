//! All that comes before a job runs. `kmr run` and `kmr check` both do exactly this, so a job that
//! passes the check can fail only by what its kernels do.

use std::path::{Path, PathBuf};

use komorebi::{
    Fidelity, Format, Kernel, Session, SessionBuilder,
    compare::{Comparison, Measurement, Probe},
};

use super::{
    commands::Commands, defines::Defines, file::Job, launches::Launches, programs::Context,
    tensors::Tensors, values::Source,
};
use crate::{
    Outcome, Result,
    failure::Blame,
    files,
    outputs::Files,
    progress,
    shared_flags::{Count, Shared},
};

/// The flags that change what a job means.
#[derive(Clone, Copy, Debug)]
pub struct Overrides<'a> {
    pub format: Option<Format>,
    pub fidelity: Option<Fidelity>,
    /// One for each run. `None` leaves the count to the job.
    pub counts: &'a [Option<Count>],
}

impl Job {
    /// Reads a job, and registers the files that it names.
    pub fn open(path: &Path, files: &mut Files) -> Result<Self> {
        let job = Self::read(path)?;
        let spec = &job.spec;
        if spec.commands.is_empty() && spec.launches.is_empty() && spec.threads.is_empty() {
            return Err(
                job.lacks("`[[commands]]`, `[[launches]]` or `[[threads]]`, so nothing would run")
            );
        }
        job.sources().try_for_each(|source| files.input("the source file", &source))?;
        for tensor in spec.tensors.values().map(|tensor| tensor.get_ref()) {
            let mut input = |what, path| files.input(what, files::file_of(&job.locate(path)));
            if let Some(file) = &tensor.file {
                input("the input", file.get_ref()).map_err(job.at(file))?;
            }
            if let Some(expect) = &tensor.expect
                && let Some(file) = &expect.get_ref().file
            {
                input("the expected values", file).map_err(job.at(expect))?;
            }
        }
        for path in spec.tensors.values().filter_map(|tensor| tensor.get_ref().save.as_ref()) {
            files.array_output("`save`", &job.locate(path.get_ref())).map_err(job.at(path))?;
        }
        Ok(job)
    }

    /// The source files that the job names or implies, whether or not a compiler will read them.
    fn sources(&self) -> impl Iterator<Item = PathBuf> {
        let mut paths = Vec::new();
        for program in self.spec.programs.iter().map(|program| program.get_ref()) {
            paths.extend(program.handlers_from.clone());
            let Some(kernels) = program.kernels.as_ref().map(|it| it.get_ref()) else { continue };
            if let Some(folder) = &kernels.folder {
                paths.extend(Kernel::ALL.map(|kernel| folder.join(format!("{kernel}.cpp"))));
                paths.extend(["movement.cpp", "handlers.h"].map(|name| folder.join(name)));
            }
            for source in kernels.sources.values().chain(&kernels.movement) {
                if let Source::File(path) = source {
                    paths.extend([path.clone(), path.with_file_name("handlers.h")]);
                }
            }
        }
        paths.extend(self.spec.threads.iter().filter_map(|thread| thread.get_ref().file.clone()));
        paths.into_iter().map(|path| self.locate(&path))
    }

    /// The settings that the job gives its session.
    pub fn session(&self) -> SessionBuilder {
        Session::builder().timeout(self.timeout())
    }
}

/// A job whose tensors are made, and whose programs are checked and compiled.
#[derive(Debug)]
pub struct Prepared<'a> {
    job: &'a Job,
    session: &'a Session,
    format: Option<Format>,
    fidelity: Option<Fidelity>,
    pub tensors: Tensors<'a>,
    defines: Defines,
}

impl<'a> Prepared<'a> {
    /// `files` gets the headers that the kernels include.
    pub fn new(
        job: &'a Job,
        session: &'a Session,
        Overrides { format, fidelity, counts }: Overrides<'_>,
        files: &mut Files,
    ) -> Result<Self> {
        let tensors = Tensors::make(job, session, format)?;
        let mut defines = Defines::new(job, &tensors, format);
        let mut counts = counts.to_vec();
        counts.sort_unstable();
        counts.dedup();

        let sources = defines.settle(job, |defines| {
            let context = Context { job, session, tensors: &tensors, defines, format, fidelity };
            context.check_default_formats()?;
            // Every count is checked before anything is compiled. All counts have the same sources.
            let mut compile = None;
            for &count in &counts {
                compile = Some(match job.spec.launches[..] {
                    [] => Commands::new(&context, count)?.check()?,
                    _ => Launches::new(&context, count)?.check()?,
                });
            }
            compile.map_or(Ok(Vec::new()), |compile| compile())
        })?;
        sources.iter().try_for_each(|source| files.input("the source file", source))?;
        Ok(Self { job, session, format, fidelity, tensors, defines })
    }

    pub fn context(&self) -> Context<'_> {
        let Self { job, session, ref tensors, ref defines, format, fidelity } = *self;
        Context { job, session, tensors, defines, format, fidelity }
    }

    /// Runs the job on each count of cores, and checks its tensors. `missed` is set if that is what
    /// has failed.
    pub fn run_counts(
        &self,
        shared: &Shared,
        outcome: &mut Outcome,
        missed: &mut bool,
    ) -> Result<Comparison> {
        let (session, tensors, counts) = (self.session, &self.tensors, shared.counts());
        let (several, cores) = (counts.len() > 1, session.cores());
        let compare =
            session.compare(counts.iter().map(|count| count.unwrap_or(Count::Max).of(cores)));
        let compare = if several { tensors.add_to(compare) } else { compare };
        let mut counts = counts.iter().copied();
        let compared = compare.run_with(|_, probe| {
            let count = counts.next().flatten();
            let mut rows = self.run(count, shared.repeat, probe)?;
            let when = match count.filter(|_| several) {
                Some(Count::Exactly(count)) => format!(" with --cores {count}"),
                Some(Count::Max) => " with --cores max".into(),
                None => String::new(),
            };
            progress::doing("checking and saving the results");
            let checked = tensors.check(&when, &mut rows, outcome);
            // These are shown if this count or a later one fails.
            outcome.comparison.runs.extend(rows.iter().cloned());
            checked.inspect_err(|_| *missed = true).map(|()| rows)
        });
        compared.map_err(|failure| match self.context().default_format_note() {
            Some(note) if failure.blame == Blame::Kernel => failure.with_note(note),
            _ => failure,
        })
    }

    /// Runs the job's commands or launches `repeat` times, on one count of cores.
    fn run(
        &self,
        count: Option<Count>,
        repeat: u32,
        probe: &Probe<'_>,
    ) -> Result<Vec<Measurement>> {
        let context = self.context();
        match self.job.spec.launches[..] {
            [] => Commands::new(&context, count)?.run(repeat, probe),
            _ => Launches::new(&context, count)?.run(repeat, probe),
        }
    }
}
