//! The flags of every subcommand that runs kernels, and the session that they describe.

use std::{env, num::NonZeroU32, path::PathBuf, str::FromStr};

use clap::Args;
use komorebi::{Arithmetic, Session, SessionBuilder, Target, compare::Compare};

use crate::{Failure, Outcome, Result, console, outputs::Files};

pub const EMULATOR: &str = "On the emulator";

/// What every subcommand that runs kernels takes.
#[derive(Clone, Debug, Args)]
pub struct Shared {
    /// What runs the kernels (default: KOMOREBI_TARGET, or emulator)
    #[arg(long)]
    pub target: Option<Target>,
    /// Numbers of cores, such as 1,8,max; each is run in turn and compared, and the last is saved
    #[arg(long, value_delimiter = ',', value_name = "COUNTS")]
    pub cores: Vec<Count>,
    /// Run this many times on operands already loaded, and report the first, median, least and
    /// most times
    #[arg(long, value_name = "N", default_value = "1", value_parser = repeats)]
    pub repeat: u32,
    /// Draw the speed-up of each count beside the ideal line
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
    /// fast, or exact: bit for bit as a card's matrix unit, and slower (default: fast)
    #[arg(long, value_name = "MODE", help_heading = EMULATOR)]
    arithmetic: Option<Arithmetic>,
    /// Stall kernels and delay transfers so that races show; a seed replays exactly
    #[arg(long, value_name = "N", help_heading = EMULATOR)]
    pub seed: Option<u64>,
    /// Fill the padding of tensors with large numbers, as fresh buffers are
    #[arg(long, help_heading = EMULATOR)]
    poison: bool,
    /// Write a trace for Perfetto, and print a profile with the critical path and advice
    #[arg(long, value_name = "FILE.json", help_heading = EMULATOR)]
    pub trace: Option<PathBuf>,
    /// Switch off the check with this code
    #[arg(long, value_name = "CODE", value_delimiter = ',', help_heading = EMULATOR)]
    allow: Vec<String>,
}

impl Shared {
    pub fn check(&self, files: &mut Files) -> Result<()> {
        let (counts, limit) = (self.cores.len(), Compare::MAX_COUNTS);
        if counts > limit {
            let problem = format!("--cores lists {counts} counts, and the limit is {limit}");
            return Err(Failure::usage(problem));
        }
        self.plot.iter().try_for_each(|plot| files.output("--plot", plot))?;
        self.trace.iter().try_for_each(|trace| files.output("--trace", trace))?;
        // Both may name one file, which gets the same trace either way.
        let named = traced_by_variable().filter(|named| Some(named) != self.trace.as_ref());
        named.map_or(Ok(()), |named| files.output("KOMOREBI_TRACE", &named))
    }

    /// Whether the flag or the variable asks for a trace.
    pub fn is_traced(&self) -> bool {
        self.trace.is_some() || traced_by_variable().is_some()
    }

    /// For a subcommand whose `--seed` is not the emulator's.
    pub fn without_seed(&self) -> Self {
        Self { seed: None, ..self.clone() }
    }

    /// Opens one of many sessions that run side by side, and show nothing.
    pub fn open_for_sweep(&self, builder: SessionBuilder, seed: u64) -> Result<Session> {
        if traced_by_variable().is_some() {
            return Err(Failure::usage(
                "with --seeds, ask for a trace by --trace, and unset KOMOREBI_TRACE",
            ));
        }
        let builder = builder.threads(1).print_cores([]).hide_warnings();
        Self { seed: Some(seed), trace: None, ..self.clone() }
            .open(builder, &mut Outcome::default())
    }

    /// Adds the flags to a session's settings. What is not given is left to the environment.
    pub fn settings(&self, builder: SessionBuilder) -> SessionBuilder {
        let builder = self.target.into_iter().fold(builder, SessionBuilder::target);
        let builder = self.arithmetic.into_iter().fold(builder, SessionBuilder::arithmetic);
        let builder = self.seed.into_iter().fold(builder, SessionBuilder::schedule_seed);
        let builder = if self.poison { builder.poison(true) } else { builder };
        self.allow.iter().fold(builder.trace(self.trace.is_some()), SessionBuilder::allow)
    }

    /// Opens the session, and checks the counts against it.
    pub fn open(&self, builder: SessionBuilder, outcome: &mut Outcome) -> Result<Session> {
        let session = self.settings(builder.on_print(console::kernel_print)).open()?;
        self.adopt(&session, outcome).map(|()| session)
    }

    /// The same for the outcome's mesh. Only rank 0 writes files, so only there do the `checked` outputs
    /// count.
    pub fn adopt_mesh(&self, checked: Result<()>, outcome: &mut Outcome) -> Result<()> {
        let mesh = outcome.mesh.clone().expect("it has been opened");
        let session = &mesh.sessions()[mesh.rank()];
        match mesh.rank() {
            0 => checked.and_then(|()| self.adopt(session, outcome)),
            _ => Self { plot: None, trace: None, ..self.clone() }.adopt(session, outcome),
        }
    }

    fn adopt(&self, session: &Session, outcome: &mut Outcome) -> Result<()> {
        let (target, cores) = (session.target(), session.cores());
        outcome.comparison.target = target.name().into();
        outcome.session = Some(session.clone());
        outcome.plot.clone_from(&self.plot);
        outcome.trace = self.trace.clone().map(|path| (path, session.clone()));
        match self.cores.iter().map(|count| count.of(cores)).find(|&count| count > cores) {
            Some(count) => Err(Failure::usage(format!(
                "--cores asks for {count}, and the {target} target has {cores}; give 1 to {cores}, \
                 or `max`"
            ))),
            None => Ok(()),
        }
    }

    /// One entry for each run. `None` leaves the count to the job or the op.
    pub fn counts(&self) -> Vec<Option<Count>> {
        if self.cores.is_empty() {
            vec![None]
        } else {
            self.cores.iter().map(|&c| Some(c)).collect()
        }
    }
}

pub fn traced_by_variable() -> Option<PathBuf> {
    env::var_os("KOMOREBI_TRACE").filter(|file| !file.is_empty()).map(PathBuf::from)
}

/// Every time is kept until the median is known.
const MAX_REPEATS: u32 = 10_000_000;

pub fn repeats(text: &str) -> Result<u32, String> {
    let number = text.parse().ok().filter(|number| (1..=MAX_REPEATS).contains(number));
    number.ok_or_else(|| format!("give a whole number from 1 to {MAX_REPEATS}"))
}

/// A number of cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum Count {
    Exactly(NonZeroU32),
    Max,
}

impl Count {
    /// The number, where there are `available` cores.
    pub fn of(self, available: usize) -> usize {
        match self {
            Self::Exactly(count) => count.get() as usize,
            Self::Max => available,
        }
    }
}

impl FromStr for Count {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim() {
            text if text.eq_ignore_ascii_case("max") => Ok(Self::Max),
            text => text
                .parse()
                .map(Self::Exactly)
                .map_err(|_| "a number of cores is a whole number from 1, or `max`"),
        }
    }
}
