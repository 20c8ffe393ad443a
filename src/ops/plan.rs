//! What all ops have in common.

use std::{fmt, time::Duration};

use ndarray::{ArrayD, ArrayViewD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::output::Output;
use crate::{Command, Error, Load, Program, Result, Session, Tensor, base::version::Version};

/// One way to run an op, as plain data. Its name and its cores tell it from the plan's others.
///
/// [`Plan`] has an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Candidate<L> {
    version: Version<1>,
    /// Names the kernels and their block sizes.
    pub name: String,
    /// How many cores share the work.
    pub cores: usize,
    /// The op's own launch data.
    pub launch: L,
}

impl<L> Candidate<L> {
    /// Creates a candidate.
    pub fn new(name: impl Into<String>, cores: usize, launch: L) -> Self {
        Self { version: Version, name: name.into(), cores, launch }
    }
}

/// An op for some shapes and formats on one session, with one of its candidates chosen.
///
/// A new plan has chosen by a rule of thumb. [`choose`](Self::choose) picks by name, and a
/// [`Tuner`](super::Tuner) by trying them all. Implement this trait to have your own op tuned.
///
/// ```
/// use komorebi::{Format, Session, ops::{Elementwise, Plan}};
///
/// let session = Session::open()?;
/// let plan = Elementwise::builder(&session.zeros([128, 256], Format::F32)?).plan(&session)?;
/// let candidates = plan.candidates();
/// let fewest = candidates.iter().min_by_key(|candidate| candidate.cores).unwrap();
/// assert_eq!(plan.with(fewest)?.candidate().cores, 1);
/// # Ok::<(), komorebi::Error>(())
/// ```
pub trait Plan: Sized {
    /// What differs between candidates, apart from the number of cores.
    type Launch: Clone + fmt::Debug + PartialEq + Serialize + DeserializeOwned;
    /// Test operands and the expected result, which all trials of one tuning share. Those of
    /// this crate's ops are opaque.
    type Reference;

    /// Where it runs.
    fn session(&self) -> &Session;

    /// The op's name and all that it was planned for. Plans with equal keys share a tuner's record.
    /// The text may change with any release.
    fn key(&self) -> String;

    /// All ways to run it, the best guess first. If the plan was given a core count, they all have
    /// it.
    fn candidates(&self) -> Vec<Candidate<Self::Launch>>;

    /// The chosen one.
    fn candidate(&self) -> &Candidate<Self::Launch>;

    /// The same op, run in another way. Launch data that does not suit it is refused.
    fn with(&self, candidate: &Candidate<Self::Launch>) -> Result<Self>;

    /// The chosen candidate's program, on the grid's first cores. [`Program::on`] moves it to as
    /// many others.
    fn program(&self) -> &Program;

    /// An upper bound on the op's run time, on any target. It serves as the deadline of a load
    /// and as the timeout of a wait.
    fn patience(&self) -> Duration;

    /// Makes operands to try candidates on, and works out the answer on the host.
    fn reference(&self) -> Result<Self::Reference>;

    /// Prepares to run the chosen candidate on those operands.
    fn trial<'a>(&self, reference: &'a Self::Reference) -> Result<Trial<'a>>;

    /// For this crate's ops, the tensor that `output` makes.
    #[doc(hidden)]
    fn describe_output(&self) -> Option<Output> {
        None
    }

    /// The same op with the first candidate of this name.
    fn choose(&self, name: &str) -> Result<Self> {
        let candidates = self.candidates();
        if let Some(candidate) = candidates.iter().find(|candidate| candidate.name == name) {
            return self.with(candidate);
        }
        let mut names: Vec<_> = candidates.iter().map(|candidate| &*candidate.name).collect();
        names.sort_unstable();
        names.dedup();
        let names = if names.is_empty() { "none".into() } else { names.join(", ") };
        Err(Error::setting("the candidate", name, format!("this plan has {names}")))
    }

    /// Runs some commands of this plan, and leaves its program loaded.
    ///
    /// This crate's ops then leave it loaded, so that the next call need not load again. Any other
    /// load or launch of the session stops it first. The provided method stops it at once.
    fn execute(&self, commands: impl IntoIterator<Item = Command>) -> Result<()> {
        let run = self.session().load(Load::new(self.program()).deadline(self.patience()))?;
        for handle in run.submit_many(commands)? {
            run.wait(handle, self.patience())?;
        }
        run.stop()
    }
}

/// One run of a candidate, and what it must leave in its output.
///
/// ```
/// use komorebi::{Result, ndarray::ArrayD, ops::{Elementwise, Trial}};
///
/// // The `Plan::trial` of an op that fills its output with twos.
/// fn trial<'a>(plan: &Elementwise, twos: &'a ArrayD<f64>) -> Result<Trial<'a>> {
///     let y = plan.output()?;
///     Ok(Trial::new(plan.fill(2.0, &y)?, &y, twos.view(), 0.0))
/// }
/// # let session = komorebi::Session::open()?;
/// # let plan = Elementwise::builder(&session.zeros([4], komorebi::Format::F32)?).plan(&session)?;
/// # let _ = trial(&plan, &ArrayD::from_elem(vec![4], 2.0))?;
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Trial<'a> {
    pub(super) command: Command,
    output: Tensor,
    initial: Option<ArrayViewD<'a, f64>>,
    expected: ArrayViewD<'a, f64>,
    tolerance: f64,
}

impl<'a> Trial<'a> {
    /// After `command`, each element of `output` must be within `tolerance` of `expected`. The
    /// output is filled with NaN first; where NaN is expected, it must be left alone.
    pub fn new(
        command: Command,
        output: &Tensor,
        expected: ArrayViewD<'a, f64>,
        tolerance: f64,
    ) -> Self {
        Self { command, output: output.clone(), initial: None, expected, tolerance }
    }

    /// For an op that reads its output: starts from these values, and not from NaN.
    pub fn starting_from(self, initial: ArrayViewD<'a, f64>) -> Self {
        Self { initial: Some(initial), ..self }
    }

    pub(super) fn prepare(&self) -> Result<()> {
        let output = &self.output;
        if output.shape() != self.expected.shape() {
            let (own, expected) = (output.shape(), self.expected.shape());
            return Err(Error::shape(format!(
                "a trial's output has shape {own:?}, and its reference {expected:?}"
            )));
        }
        match &self.initial {
            Some(initial) => output.write(initial.view()),
            None => output.write_pages(0, &vec![0xFF; output.pages() * output.page_bytes()]),
        }
    }

    /// Describes the first element that is wrong, if one is.
    pub(super) fn mistake(&self) -> Result<Option<String>> {
        let found: ArrayD<f64> = self.output.read()?;
        let right = |(&found, &expected): (&f64, &f64)| {
            (found - expected).abs() <= self.tolerance || (found.is_nan() && expected.is_nan())
        };
        let wrong = found.iter().zip(&self.expected).position(|pair| !right(pair));
        Ok(wrong.and_then(|place| found.indexed_iter().nth(place)).map(|(index, found)| {
            let (expected, tolerance) = (self.expected[&index], self.tolerance);
            let index = ndarray::Dimension::slice(&index);
            format!("element {index:?} is {found}, and not within {tolerance:.1e} of {expected}")
        }))
    }
}

/// The [`Plan::Reference`] of this crate's ops: test operands on the device, and what an op must
/// make of them.
#[derive(Debug)]
pub struct Reference {
    pub(super) inputs: Vec<Tensor>,
    pub(super) output: Tensor,
    pub(super) initial: Option<ArrayD<f64>>,
    pub(super) expected: ArrayD<f64>,
    pub(super) tolerance: f64,
}

impl Reference {
    pub(super) fn trial(&self, command: Command) -> Trial<'_> {
        let trial = Trial::new(command, &self.output, self.expected.view(), self.tolerance);
        Trial { initial: self.initial.as_ref().map(|initial| initial.view()), ..trial }
    }
}
