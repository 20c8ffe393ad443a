//! The subcommands and their flags. The doc comments here are the text of `--help`.

use std::{num::NonZeroU32, path::PathBuf, str::FromStr};

use clap::{Args, Parser, Subcommand};
use komorebi::{Arithmetic, Fidelity, Format, Session, SessionBuilder, Target};

use crate::{Failure, Result, console};

const EMULATOR: &str = "On the emulator";
const EXIT_STATUS: &str = "Exit status: 0 done; 1 a kernel failed to compile, faulted or missed an \
                           expectation; 2 bad input or usage.";

/// Runs kernels and ops from files, on a Tenstorrent card or an emulator of one.
#[derive(Debug, Parser)]
#[command(name = "kmr", version, after_help = EXIT_STATUS)]
pub struct Cli {
    #[command(subcommand)]
    pub action: Action,
    /// Print one JSON object on standard output, and all else on standard error
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
}

#[derive(Debug, Subcommand)]
pub enum Action {
    /// Run the kernels that a job file describes
    Run(Run),
    /// Multiply two matrices: C = A B
    Matmul(Matmul),
    /// Compile a job or a folder of kernels, run nothing, and name what the target lacks
    Check(Check),
    /// Say which targets work here, and what the others are missing
    Doctor(Doctor),
}

#[derive(Debug, Args)]
pub struct Run {
    /// The job file
    #[arg(value_name = "JOB.toml")]
    pub job: PathBuf,
    /// The format of tensors and buffers that name none [default: a file's own type, or bf16]
    #[arg(long)]
    pub format: Option<Format>,
    /// Replace the fidelity of the job's programs: lofi, hifi2, hifi3 or hifi4
    #[arg(long)]
    pub fidelity: Option<Fidelity>,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Debug, Args)]
pub struct Matmul {
    /// [M, K]
    pub a: PathBuf,
    /// [K, N]
    pub b: PathBuf,
    /// Where to write the product
    #[arg(short, long, value_name = "C.npy")]
    pub output: PathBuf,
    /// The format of A and B on the device: bf16, f32, bfp8 or bfp4
    #[arg(long, default_value_t = Format::Bf16)]
    pub format: Format,
    /// The passes spent on a product: lofi, hifi2, hifi3 or hifi4
    #[arg(long, default_value_t)]
    pub fidelity: Fidelity,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Debug, Args)]
pub struct Check {
    /// A job file, or a folder with any of reader.cpp, compute.cpp and writer.cpp
    #[arg(value_name = "JOB.toml|FOLDER")]
    pub path: PathBuf,
    /// What to compile for [default: KOMOREBI_TARGET, or emulator]
    #[arg(long)]
    pub target: Option<Target>,
}

#[derive(Debug, Args)]
pub struct Doctor {
    /// Examine only this target
    #[arg(long)]
    pub target: Option<Target>,
}

/// What every subcommand that runs kernels takes.
#[derive(Debug, Args)]
pub struct Shared {
    /// What runs the kernels [default: KOMOREBI_TARGET, or emulator]
    #[arg(long)]
    pub target: Option<Target>,
    /// Numbers of cores, such as 1,8,max; each is run in turn, and the last is saved
    #[arg(long, value_delimiter = ',', value_name = "COUNTS")]
    pub cores: Vec<Count>,
    /// Run this many times on operands already loaded, and report the median times
    #[arg(long, value_name = "N", default_value = "1", value_parser = repeats)]
    pub repeat: u32,
    /// fast, or exact: bit for bit as a card's matrix unit, and slower [default: fast]
    #[arg(long, value_name = "MODE", help_heading = EMULATOR)]
    arithmetic: Option<Arithmetic>,
    /// Stall kernels and delay transfers so that races show; a seed replays exactly
    #[arg(long, value_name = "N", help_heading = EMULATOR)]
    seed: Option<u64>,
    /// Fill fresh buffers and the padding of tensors with large numbers
    #[arg(long, help_heading = EMULATOR)]
    poison: bool,
    /// Switch off the check with this code
    #[arg(long, value_name = "CODE", value_delimiter = ',', help_heading = EMULATOR)]
    allow: Vec<String>,
}

impl Shared {
    /// Opens the session, and checks the counts against it.
    pub fn open(&self) -> Result<Session> {
        let builder = Session::builder().on_print(console::kernel_print);
        // What is not given is left to the environment.
        let builder = self.target.into_iter().fold(builder, SessionBuilder::target);
        let builder = self.arithmetic.into_iter().fold(builder, SessionBuilder::arithmetic);
        let builder = self.seed.into_iter().fold(builder, SessionBuilder::schedule_seed);
        let builder = if self.poison { builder.poison(true) } else { builder };
        let session = self.allow.iter().fold(builder, SessionBuilder::allow).open()?;
        let (target, cores) = (session.target(), session.cores());
        match self.cores.iter().map(|count| count.of(cores)).find(|&count| count > cores) {
            Some(count) => Err(Failure::usage(format!(
                "--cores asks for {count}, and the {target} target has {cores}; give 1 to {cores}, \
                 or `max`"
            ))),
            None => Ok(session),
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

/// Every time is kept until the median is known.
const MOST_REPEATS: u32 = 10_000_000;

fn repeats(text: &str) -> Result<u32, String> {
    let number = text.parse().ok().filter(|number| (1..=MOST_REPEATS).contains(number));
    number.ok_or_else(|| format!("give a whole number from 1 to {MOST_REPEATS}"))
}

/// A number of cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
