//! Trying a plan's candidates, and keeping the quickest that is right.

mod outcomes;
mod records;

use std::{
    fmt,
    path::PathBuf,
    time::{Duration, Instant},
};

pub use outcomes::{Aim, Outcome, Verdict};
use records::RecordFile;

use super::plan::{Candidate, Plan};
use crate::{Capability, Error, Load, Result};

/// A candidate that takes this many times as long as the best so far is not timed again.
const HOPELESS: f64 = 2.0;

/// How far a tuning has come.
///
/// [`Tuner`] has an example.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The candidates that have been tried.
    pub done: usize,
    /// All candidates.
    pub total: usize,
    /// The one that has just been tried, once there is one.
    pub latest: Option<&'a Outcome>,
}

/// The result of a tuning.
///
/// [`Tuner`] has an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuning<P> {
    /// The plan with the winner chosen. There is none if it had no candidates, or none was right.
    pub best: Option<P>,
    /// All that were tried, in the order of [`Plan::candidates`].
    pub outcomes: Vec<Outcome>,
    /// Whether this comes from a record, so that nothing ran.
    pub remembered: bool,
}

type Listener<'a> = Box<dyn FnMut(Progress<'_>) + 'a>;

/// Picks a plan's candidate, and with it the number of cores, by measuring.
///
/// Each candidate is first run on a poisoned output and compared with a reference, so one that
/// skips work cannot win. The winner is recorded in the cache, for the target, the grid and
/// [`Plan::key`]. The session must have no run meanwhile.
///
/// ```
/// use komorebi::{Format, Session, ops::{Aim, Elementwise, Plan, Tuner, Verdict}};
///
/// let session = Session::open()?;
/// let plan = Elementwise::builder(&session.zeros([128, 256], Format::F32)?).plan(&session)?;
/// let tuning = Tuner::new()
///     .aim(Aim::Device)
///     .on_progress(|progress| eprintln!("{} of {}", progress.done, progress.total))
///     .tune(&plan)?;
/// assert!(tuning.outcomes.iter().all(|outcome| matches!(outcome.verdict, Verdict::Timed(_))));
/// println!("{} cores are quickest", tuning.best.unwrap_or(plan).candidate().cores);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[must_use]
pub struct Tuner<'a> {
    aim: Aim,
    repeats: usize,
    fresh: bool,
    folder: Option<PathBuf>,
    listener: Option<Listener<'a>>,
}

impl Default for Tuner<'_> {
    fn default() -> Self {
        Self { aim: Aim::Wall, repeats: 5, fresh: false, folder: None, listener: None }
    }
}

impl fmt::Debug for Tuner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tuner").field("aim", &self.aim).finish_non_exhaustive()
    }
}

impl<'a> Tuner<'a> {
    /// A tuner that aims at wall time.
    pub fn new() -> Self {
        Self::default()
    }

    /// Which time counts. Each aim has its own records.
    pub fn aim(self, aim: Aim) -> Self {
        Self { aim, ..self }
    }

    /// How often a candidate is timed, at least once. The least time counts. The default is 5.
    pub fn repeats(self, repeats: usize) -> Self {
        Self { repeats: repeats.max(1), ..self }
    }

    /// Measures even if there is a record, and replaces that.
    pub fn fresh(self) -> Self {
        Self { fresh: true, ..self }
    }

    /// Keeps the records in this folder, and not in the cache's `tuning`.
    pub fn records(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Sets a callback, which runs before the first candidate is tried, and after each.
    pub fn on_progress(self, listener: impl FnMut(Progress<'_>) + 'a) -> Self {
        Self { listener: Some(Box::new(listener)), ..self }
    }

    /// The plan with its recorded winner chosen, if there is a record. It runs nothing.
    pub fn recall<P: Plan>(&self, plan: &P) -> Result<Option<P>> {
        let candidates = plan.candidates();
        let record = RecordFile::of(plan, &candidates, self.aim, self.folder.as_deref())?;
        match record.read(&candidates) {
            Some((winner, _)) => plan.with(winner).map(Some),
            None => Ok(record.read_earlier(&candidates).and_then(|winner| plan.with(&winner).ok())),
        }
    }

    /// Finds the plan's best candidate, from a record or by trying them all.
    ///
    /// # Errors
    /// A candidate's own failure becomes its [`Verdict`]. A failure that would stop all is an
    /// error.
    pub fn tune<P: Plan>(&mut self, plan: &P) -> Result<Tuning<P>> {
        let _span = tracing::info_span!("tune", plan = plan.key()).entered();
        let candidates = plan.candidates();
        let mut tuning = Tuning { best: None, outcomes: Vec::new(), remembered: false };
        if candidates.is_empty() {
            return Ok(tuning);
        }
        let record = RecordFile::of(plan, &candidates, self.aim, self.folder.as_deref())?;
        if let Some((winner, outcomes)) = record.read(&candidates).filter(|_| !self.fresh) {
            return Ok(Tuning { best: Some(plan.with(winner)?), outcomes, remembered: true });
        }

        self.tell(&tuning.outcomes, candidates.len());
        let reference = plan.reference()?;
        let (mut winner, mut least) = (None, f64::INFINITY);
        for candidate in &candidates {
            let verdict = match self.judge(plan, candidate, &reference, least) {
                Err(error) if is_the_candidates_own(&error) => Verdict::Failed(error.to_string()),
                verdict => verdict?,
            };
            if let Verdict::Timed(time) = verdict
                && time < least
            {
                (winner, least) = (Some(candidate), time);
            }
            let (name, cores) = (candidate.name.clone(), candidate.cores);
            tuning.outcomes.push(Outcome { name, cores, verdict });
            self.tell(&tuning.outcomes, candidates.len());
        }
        if let Some(winner) = winner {
            record.write(winner, &tuning.outcomes)?;
            tuning.best = Some(plan.with(winner)?);
        }
        Ok(tuning)
    }

    fn tell(&mut self, outcomes: &[Outcome], total: usize) {
        if let Some(listener) = &mut self.listener {
            listener(Progress { done: outcomes.len(), total, latest: outcomes.last() });
        }
    }

    fn judge<P: Plan>(
        &self,
        plan: &P,
        candidate: &Candidate<P::Launch>,
        reference: &P::Reference,
        best: f64,
    ) -> Result<Verdict> {
        let plan = plan.with(candidate)?;
        let (session, timeout) = (plan.session(), plan.patience());
        let untimed = plan.program().uses_vectors() && session.supports(Capability::ModelledTime);
        if self.aim == Aim::Device && untimed {
            return Ok(Verdict::Failed("it has no modelled time".into()));
        }
        let trial = plan.trial(reference)?;
        trial.prepare()?;
        let run = session.load(Load::new(plan.program()).deadline(timeout))?;
        run.wait(run.submit(trial.command.clone())?, timeout)?;
        if let Some(mistake) = trial.mistake()? {
            return Ok(Verdict::Wrong(mistake));
        }
        let mut least = f64::INFINITY;
        for _ in 0..self.repeats {
            let (command, start) = (trial.command.clone(), Instant::now());
            let device = run.wait(run.submit(command)?, timeout)?.elapsed();
            least = least.min(match self.aim {
                Aim::Wall => start.elapsed().div_duration_f64(Duration::from_micros(1)),
                Aim::Device => device.microseconds(),
            });
            if least > HOPELESS * best || (self.aim == Aim::Device && device.is_modelled()) {
                break;
            }
        }
        run.stop()?;
        Ok(Verdict::Timed(least))
    }
}

fn is_the_candidates_own(error: &Error) -> bool {
    error.report().is_some()
        || matches!(
            error,
            Error::Compile { .. }
                | Error::Unsupported { .. }
                | Error::BuffersExceedL1 { .. }
                | Error::Program { .. }
        )
}
