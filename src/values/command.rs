//! Commands: a handler, a group of cores and up to ten words.

use std::{fmt, ops::Range};

use crate::{Arg, Error, Handle, IntoArgs, Program, Result};

/// A handler, by its name or by its number. Number 0 needs no name, and reaches the kernels like
/// any other.
///
/// ```
/// use komorebi::Handler;
///
/// assert_eq!(Handler::from("add"), Handler::Name("add".into()));
/// assert_eq!(Handler::from(1), Handler::Number(1));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Handler {
    /// As `handlers.h` has it, in snake case: `sum_tiles` for `kHandlerSumTiles`.
    Name(String),
    /// From 0 to 239.
    Number(u32),
}

impl From<&str> for Handler {
    fn from(name: &str) -> Self {
        name.to_owned().into()
    }
}

impl From<String> for Handler {
    fn from(name: String) -> Self {
        Self::Name(name)
    }
}

impl From<u32> for Handler {
    fn from(number: u32) -> Self {
        Self::Number(number)
    }
}

impl fmt::Display for Handler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Number(number) => number.fmt(f),
        }
    }
}

/// A range of cores as the user gave it, in any integer type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cores(Range<i64>);

impl Cores {
    pub fn new<N: TryInto<i64>>(range: Range<N>) -> Self {
        let number = |number: N| number.try_into().unwrap_or(i64::MAX);
        Self(number(range.start)..number(range.end))
    }

    pub fn range(&self) -> Range<i64> {
        self.0.clone()
    }

    /// The range, or all `available` cores if none was given.
    pub fn within(
        given: Option<&Self>,
        available: u32,
        what: &dyn Fn() -> String,
    ) -> Result<Range<u32>> {
        match given {
            None => Ok(0..available),
            Some(Self(cores))
                if 0 <= cores.start && cores.start < cores.end && cores.end <= available.into() =>
            {
                Ok(cores.start as u32..cores.end as u32)
            }
            Some(Self(cores)) => {
                Err(Error::BadGroup { what: what(), cores: cores.clone(), available })
            }
        }
    }
}

/// A request that a group of cores run a handler. It is checked when it is submitted.
///
/// Commands are dispatched in the order of submission, and each core runs its own in that order.
/// Beyond that they overlap freely, unless [`exclusive`](Self::exclusive) or
/// [`after`](Self::after) says otherwise. A command that must wait holds back all later ones.
///
/// ```
/// use komorebi::Command;
///
/// let command = Command::new("scale").cores(0..8).args((48, 0.5)).exclusive();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a command does nothing until it is submitted"]
pub struct Command {
    pub(crate) handler: Handler,
    pub(crate) program: Option<Program>,
    pub(crate) cores: Option<Cores>,
    pub(crate) queued: bool,
    pub(crate) args: Vec<Arg>,
    pub(crate) exclusive: bool,
    pub(crate) result: bool,
    pub(crate) after: Vec<Handle>,
}

impl Command {
    /// A command for all cores of the handler's program, with no arguments.
    pub fn new(handler: impl Into<Handler>) -> Self {
        Self {
            handler: handler.into(),
            program: None,
            cores: None,
            queued: false,
            args: Vec::new(),
            exclusive: false,
            result: false,
            after: Vec::new(),
        }
    }

    /// Runs on these cores, counted from the first of its program. The first is the leader.
    pub fn cores<N: TryInto<i64>>(self, cores: Range<N>) -> Self {
        Self { cores: Some(Cores::new(cores)), queued: false, ..self }
    }

    /// Runs on the first `count` neighbouring cores that are free; [`Event::cores`] says which.
    ///
    /// Up to 64 such commands wait side by side without holding back others, and one that fits may
    /// overtake one that does not.
    ///
    /// [`Event::cores`]: crate::Event::cores
    pub fn queued(self, count: usize) -> Self {
        Self { queued: true, ..self.cores(0..count) }
    }

    /// Sets `a0` to `a9`. Those not given are 0.
    pub fn args(self, args: impl IntoArgs) -> Self {
        Self { args: args.into_args(), ..self }
    }

    /// Has its cores to itself: it waits for earlier commands on any of them, and later ones wait for
    /// it. Ports, reduces and broadcasts need this, and a dynamic handler always has it.
    pub fn exclusive(self) -> Self {
        Self { exclusive: true, ..self }
    }

    /// Asks for the word that the leader's writer gives to `result()`.
    pub fn result(self) -> Self {
        Self { result: true, ..self }
    }

    /// Starts only when an earlier command has ended, on whatever cores. May be called many times.
    pub fn after(mut self, earlier: Handle) -> Self {
        self.after.push(earlier);
        self
    }

    /// Says whose handler it is. That is needed only if several programs of the run have it.
    pub fn program(self, program: &Program) -> Self {
        Self { program: Some(program.clone()), ..self }
    }
}
