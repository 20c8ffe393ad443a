//! A job file's text: parsing it, and errors that point into it.

use std::{
    fmt::Display,
    ops::Range,
    path::{Path, PathBuf},
    time::Duration,
};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::schema::{JobSpec, ProgramSpec};
use crate::{
    Failure, Result,
    failure::{Blame, shown, suggest},
    files,
    number::out_of_range,
};

const VERSION: i64 = 1;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// Parsing can take a hundred times as much memory.
const MAX_BYTES: u64 = 2 << 20;
/// Of programs, and of launches, each of which has a copy of its program.
const MAX_PROGRAMS: usize = 256;
/// Of tensors, of commands and of threads.
const MAX_ENTRIES: usize = 4096;

#[derive(Debug)]
pub struct Job {
    path: PathBuf,
    text: String,
    /// A lone `program` has been moved to `programs`, which only a job of threads alone lacks.
    pub(super) spec: JobSpec,
}

impl Job {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let text = files::read_text(path, MAX_BYTES)?;
        let mut job = Self { path: path.into(), text, spec: JobSpec::default() };
        // The version comes first: another version's keys are no mistake of the user's.
        let table = DeTable::parse(&job.text).map_err(|error| job.unparsed(&error))?.into_inner();
        let Some(version) = table.get("version") else {
            return Err(job.lacks("`version`; start it with `version = 1`"));
        };
        let number = version.get_ref().as_integer();
        if number.and_then(|it| i64::from_str_radix(it.as_str(), it.radix()).ok()) != Some(VERSION)
        {
            let hint = if version.get_ref().is_str() { ", with no quotes" } else { "" };
            return Err(
                job.wrong(version, format!("this kmr reads only jobs of `version = 1`{hint}"))
            );
        }
        table.values().try_for_each(|value| job.check_floats(value))?;
        drop(table);
        job.spec = toml::from_str(&job.text).map_err(|error| job.unparsed(&error))?;

        let spec = &job.spec;
        job.limit("programs", spec.programs.iter(), MAX_PROGRAMS)?;
        job.limit("tensors", spec.tensors.values(), MAX_ENTRIES)?;
        job.limit("commands", spec.commands.iter(), MAX_ENTRIES)?;
        job.limit("launches", spec.launches.iter(), MAX_PROGRAMS)?;
        job.limit("threads", spec.threads.iter(), MAX_ENTRIES)?;

        match (job.spec.program.take(), job.spec.programs.first()) {
            (Some(_), Some(more)) => {
                return Err(job.wrong(more, "give one `[program]`, or each as `[[programs]]`"));
            }
            (None, None) if job.spec.commands.is_empty() && !job.spec.threads.is_empty() => {}
            (None, None) => return Err(job.lacks("`[program]`")),
            (program, _) => job.spec.programs.extend(program),
        }
        for (place, program) in job.spec.programs.iter().enumerate() {
            let name = job.name_of(program.get_ref());
            if job.spec.programs[..place].iter().any(|other| job.name_of(other.get_ref()) == name) {
                return Err(job.wrong(program, "give each program a `name` of its own"));
            }
        }
        if let (Some(launch), [_, ..]) = (job.spec.launches.first(), &job.spec.commands[..]) {
            return Err(job.wrong(launch, "a job has commands or launches, not both"));
        }
        if let (Some(thread), [_, ..]) = (job.spec.threads.first(), &job.spec.launches[..]) {
            return Err(job.wrong(thread, "a thread goes with commands, and not with launches"));
        }
        Ok(job)
    }

    /// Refuses a number, anywhere in a value, that reading it would turn into 0 or an infinity.
    fn check_floats(&self, value: &Spanned<DeValue<'_>>) -> Result<()> {
        match value.get_ref() {
            DeValue::Array(list) => list.iter().try_for_each(|value| self.check_floats(value)),
            DeValue::Table(table) => table.values().try_for_each(|value| self.check_floats(value)),
            DeValue::Float(float) => {
                let text = float.as_str();
                match text.parse().ok().and_then(|number| out_of_range(text, number)) {
                    Some(problem) => Err(self.wrong(value, format!("this number is {problem}"))),
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    fn limit<'a, T: 'a>(
        &self,
        things: &str,
        mut given: impl ExactSizeIterator<Item = &'a Spanned<T>>,
        most: usize,
    ) -> Result<()> {
        let message = format!("the job has {} {things}, and the limit is {most}", given.len());
        given.nth(most).map_or(Ok(()), |extra| Err(self.wrong(extra, message + "; split it")))
    }

    /// A path in the job is relative to the job's file.
    pub fn locate(&self, path: &Path) -> PathBuf {
        self.path.parent().unwrap_or(&self.path).join(path)
    }

    /// A program with no name has that of the file.
    pub(super) fn name_of(&self, program: &ProgramSpec) -> String {
        let stem = || self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        program.name.clone().unwrap_or_else(stem)
    }

    /// The names of the programs that it runs.
    pub fn programs(&self) -> Vec<String> {
        let names = self.spec.programs.iter().map(|program| self.name_of(program.get_ref()));
        let launches = || self.spec.launches.iter().map(|launch| &launch.get_ref().program);
        let runs = |name: &String| {
            self.spec.launches.is_empty()
                || launches().any(|named| named.as_ref().is_none_or(|it| it.get_ref() == name))
        };
        names.filter(runs).collect()
    }

    /// How long the host waits for one compile, load, command or launch.
    pub fn timeout(&self) -> Duration {
        let given = self.spec.limits.as_ref().and_then(|limits| limits.get_ref().timeout);
        given.map_or(DEFAULT_TIMEOUT, |seconds| seconds.0)
    }

    pub fn threads(&self) -> usize {
        self.spec.threads.len()
    }

    pub fn lacks(&self, what: &str) -> Failure {
        Failure::new(Blame::Input, "job", format!("{} has no {what}", self.path.display()))
    }

    /// A mistake in the job, at this value or table.
    pub fn wrong<T>(&self, place: &Spanned<T>, message: impl Display) -> Failure {
        self.point(place.span(), Failure::new(Blame::Input, "job", message))
    }

    /// For `map_err`: blames this value or table for bad input. A kernel's fault has its own lines.
    pub fn at<T, E: Into<Failure>>(&self, place: &Spanned<T>) -> impl Fn(E) -> Failure {
        let span = place.span();
        move |error| match error.into() {
            failure @ Failure { blame: Blame::Input, headed: false, .. } => {
                self.point(span.clone(), failure)
            }
            failure => failure,
        }
    }

    /// Adds the line on which `span` starts.
    pub fn point(&self, span: Range<usize>, failure: Failure) -> Failure {
        let Some((before, after)) = self.text.split_at_checked(span.start) else { return failure };
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        let end = span.start + after.find('\n').unwrap_or(after.len());
        let marked = span.start - start..span.end.clamp(span.start, end) - start;
        let line = &self.text[start..end];
        let marked = if line.get(marked.clone()).is_some() { marked } else { 0..line.len() };
        let snippet = Snippet::source(line)
            .line_start(before.matches('\n').count() + 1)
            .path(self.path.display().to_string())
            .annotation(AnnotationKind::Primary.span(marked));
        let report =
            Level::ERROR.primary_title(&failure.message).id(&failure.code).element(snippet);
        Failure { message: Renderer::plain().render(&[report]), headed: true, ..failure }
    }

    /// Rewrites serde's error message in a job's terms.
    fn unparsed(&self, error: &toml::de::Error) -> Failure {
        let said = error.message();
        let unknown = |prefix: &str, one: &str, many: &str| {
            let (typed, known) = said.strip_prefix(prefix)?.rsplit_once("`, expected ")?;
            let hint = suggest(typed, many, known.split('`').skip(1).step_by(2));
            Some(format!("unknown {one} `{}`; {hint}", shown(typed)))
        };
        let message = unknown("unknown field `", "key", "keys here")
            .or_else(|| unknown("unknown variant `", "value", "choices"))
            .unwrap_or_else(|| {
                said.replace("missing field", "missing key")
                    .replace("expected usize", "expected a whole number from 0")
                    .replace("expected u64", "expected a whole number from 0")
                    .replace("expected u32", "expected a whole number from 0 to 4294967295")
                    .replace("expected f64", "expected a number")
                    .replace(
                        "map, expected a sequence",
                        "one table, expected a list, as `[[...]]` makes",
                    )
            });
        let span = error.span().unwrap_or(0..0);
        // Text that is copied from a web page has these, and they look like spaces.
        let from = self.text.get(span.start..).unwrap_or_default();
        let message = match from.lines().next().filter(|rest| rest.contains('\u{a0}')) {
            Some(_) => message + "; this line has a no-break space, so retype its spaces",
            None => message,
        };
        self.point(span, Failure::new(Blame::Input, "job", message))
    }
}
