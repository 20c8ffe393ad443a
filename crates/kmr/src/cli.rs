//! The subcommands and their flags. The doc comments here are the text of `--help`.

use std::{ffi::OsString, fmt, iter, num::NonZeroUsize, path::PathBuf, str::FromStr};

use clap::{ArgGroup, Args, Parser, Subcommand};
use komorebi::{Fidelity, Format, Target, ops::Aim};
use komorebi_llm::Checkpoint;

use crate::{
    Result,
    chips::Chips,
    files,
    number::out_of_range,
    outputs::Files,
    shared_flags::{EMULATOR, Shared, repeats, traced_by_variable},
};

const SAMPLING: &str = "Sampling";
const SAMPLING_SEED: &str =
    "Repeat the draws of an earlier run (default: a new seed, which is printed)";
const EXIT_STATUS: &str = "Arrays are read from .npy, .npz, safetensors and Matrix Market files; \
                           FILE:NAME picks one of several.\n\n\
                           Exit status: 0 done; 1 a kernel failed to compile, faulted or missed an \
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
    /// Apply a layer of weights to a few tokens: Y = X W^T
    Gemv(Gemv),
    /// Apply a small constant matrix with a kernel made for it: C = A B, in true f32 or f64
    Apply(Apply),
    /// Contract spectral elements along one axis: V = D U, in true f32 or f64
    Contract(Contract),
    /// Apply the Helmholtz operator of spectral elements: W = D^T G D U, in true f32 or f64
    Helmholtz(Helmholtz),
    /// Continue a text with a Llama, Qwen2 or Qwen3 model from a Hugging Face folder
    Generate(Generate),
    /// Show the profile of a saved trace, or set those of two side by side
    Profile(Profile),
    /// Check and compile a job or a folder of kernels, run nothing, and name what the target lacks
    Check(Check),
    /// Say which targets work here, and what the others are missing
    Doctor(Doctor),
    /// Show a wrong kernel for the code of a report, why it is wrong on a card, and the fix
    Explain(Explain),
    /// Make a Cargo project with three kernels, a handler and a test
    New(New),
    /// Print a script that makes a shell complete commands and flags
    Completions(Completions),
}

impl Action {
    /// If it is to run on a mesh, the flags for that and for each chip's session.
    pub fn on_chips(&self) -> Option<(&Chips, Shared)> {
        let (chips, shared) = match self {
            Self::Generate(it) => (&it.chips, it.shared.without_seed()),
            Self::Matmul(Matmul { op, .. })
            | Self::Gemv(Gemv { op, .. })
            | Self::Apply(Apply { op, .. })
            | Self::Contract(Contract { op, .. })
            | Self::Helmholtz(Helmholtz { op, .. }) => (&op.chips, op.shared.clone()),
            _ => return None,
        };
        chips.note_if_forgotten();
        chips.is_given().then_some((chips, shared))
    }

    /// Checks what needs neither a session nor a file's content: the number of counts, that each
    /// output can be written, and that none replaces an input or another output.
    pub fn check(&self, files: &mut Files) -> Result<()> {
        let (inputs, optional, output, shared) = match self {
            Self::Run(run) => {
                files.input("the job file", &run.job)?;
                return run.shared.check(files);
            }
            Self::Check(check) => {
                files.input("the job file", &check.path)?;
                return traced_by_variable()
                    .map_or(Ok(()), |it| files.output("KOMOREBI_TRACE", &it));
            }
            Self::Generate(it) => {
                for file in Checkpoint::files(&it.folder) {
                    files.input("the model's file", &file)?;
                }
                it.logits.iter().try_for_each(|logits| files.array_output("--logits", logits))?;
                return it.shared.check(files);
            }
            Self::Profile(it) => {
                iter::once(&it.trace)
                    .chain(&it.after)
                    .try_for_each(|it| files.input("the trace", it))?;
                return it.plot.iter().try_for_each(|plot| files.output("--plot", plot));
            }
            Self::Doctor(_) | Self::Explain(_) | Self::New(_) | Self::Completions(_) => {
                return Ok(());
            }
            Self::Matmul(it) => ([&it.a, &it.b], &it.scaling.c, Some(&it.output), &it.op.shared),
            Self::Gemv(it) => ([&it.w, &it.x], &it.bias, Some(&it.output), &it.op.shared),
            Self::Apply(it) => ([&it.a, &it.b], &it.scaling.c, it.output.as_ref(), &it.op.shared),
            Self::Contract(it) => ([&it.d, &it.u], &None, Some(&it.output), &it.op.shared),
            Self::Helmholtz(it) => {
                files.input("the input", files::file_of(&it.g))?;
                ([&it.d, &it.u], &it.mass, Some(&it.output), &it.op.shared)
            }
        };
        for input in inputs.into_iter().chain(optional) {
            files.input("the input", files::file_of(input))?;
        }
        output.into_iter().try_for_each(|output| files.array_output("--output", output))?;
        shared.check(files)
    }
}

#[derive(Debug, Args)]
pub struct Run {
    /// The job file
    #[arg(value_name = "JOB.toml")]
    pub job: PathBuf,
    /// The format of tensors and buffers that name none (default: a file's own type, or bf16)
    #[arg(long)]
    pub format: Option<Format>,
    /// Replace the fidelity of the job's programs: lofi, hifi2, hifi3 or hifi4
    #[arg(long)]
    pub fidelity: Option<Fidelity>,
    /// First run under this many schedules, from seed 1 or --seed, and report the first that fails
    #[arg(long, value_name = "N", value_parser = repeats, help_heading = EMULATOR)]
    pub seeds: Option<u32>,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Debug, Args)]
pub struct Profile {
    /// A file from --trace or KOMOREBI_TRACE
    #[arg(value_name = "TRACE.json")]
    pub trace: PathBuf,
    /// The trace after an edit, to set beside the first
    #[arg(value_name = "AFTER.json")]
    pub after: Option<PathBuf>,
    /// Draw how long each core is busy as a heat map of the grid, for the last trace given
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct Matmul {
    /// The left operand: M x K, a batch of those, or a vector
    pub a: PathBuf,
    /// The right operand: K x N, a batch of those, or a vector
    pub b: PathBuf,
    /// Where to write the result
    #[arg(short, long, value_name = "C.npy")]
    pub output: PathBuf,
    /// The file holds A transposed, as K x M
    #[arg(long)]
    pub transpose_a: bool,
    /// The file holds B transposed, as N x K
    #[arg(long)]
    pub transpose_b: bool,
    #[command(flatten)]
    pub scaling: Scaling,
    #[command(flatten)]
    pub product: Product,
    #[command(flatten)]
    pub op: Op,
}

#[derive(Debug, Args)]
pub struct Gemv {
    /// The weights: N x K
    pub w: PathBuf,
    /// The tokens: M x K, or a vector
    pub x: PathBuf,
    /// Where to write the result
    #[arg(short, long, value_name = "Y.npy")]
    pub output: PathBuf,
    /// N numbers to add to each token's result
    #[arg(long, value_name = "FILE")]
    pub bias: Option<PathBuf>,
    #[command(flatten)]
    pub product: Product,
    #[command(flatten)]
    pub op: Op,
}

#[derive(Debug, Args)]
pub struct Apply {
    /// The operator: M x K
    pub a: PathBuf,
    /// What it is applied to: K x N, or a vector
    pub b: PathBuf,
    /// Where to write the result
    #[arg(short, long, value_name = "C.npy", required_unless_present = "source")]
    pub output: Option<PathBuf>,
    /// Print the C++ of the compute kernel; with no --output, only that
    #[arg(long)]
    pub source: bool,
    #[command(flatten)]
    pub scaling: Scaling,
    /// f32 or f64 (default: B's type)
    #[arg(long)]
    pub format: Option<Format>,
    #[command(flatten)]
    pub op: Op,
}

#[derive(Debug, Args)]
pub struct Contract {
    /// The matrix: LX x LX
    pub d: PathBuf,
    /// The field: elements x LX x LX x LX, indexed e, k, j, i
    pub u: PathBuf,
    /// 0 for i, 1 for j or 2 for k
    #[arg(long, value_parser = clap::value_parser!(u8).range(0..=2))]
    pub axis: u8,
    /// Where to write the result
    #[arg(short, long, value_name = "V.npy")]
    pub output: PathBuf,
    /// f32 or f64 (default: U's type)
    #[arg(long)]
    pub format: Option<Format>,
    #[command(flatten)]
    pub op: Op,
}

#[derive(Debug, Args)]
pub struct Helmholtz {
    /// The derivative matrix: LX x LX
    pub d: PathBuf,
    /// The field: elements x LX x LX x LX, indexed e, k, j, i
    pub u: PathBuf,
    /// The factors: 6 x elements x LX x LX x LX, in the order 11, 22, 33, 12, 13, 23, where 1 is i
    pub g: PathBuf,
    /// A field like U; add its product with U to the result
    #[arg(long, value_name = "FILE")]
    pub mass: Option<PathBuf>,
    /// Where to write the result
    #[arg(short, long, value_name = "W.npy")]
    pub output: PathBuf,
    /// f32 or f64 (default: the widest type of U, G and the mass)
    #[arg(long)]
    pub format: Option<Format>,
    #[command(flatten)]
    pub op: Op,
}

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("input").required(true))]
#[command(mut_arg("repeat", |repeat| repeat.hide(true)))]
#[command(mut_arg("seed", |seed| seed.help_heading(SAMPLING).help(SAMPLING_SEED)))]
pub struct Generate {
    /// The model's folder, with config.json and safetensors files
    pub folder: PathBuf,
    /// The text to continue
    #[arg(long, value_name = "TEXT", group = "input", allow_hyphen_values = true)]
    pub prompt: Option<String>,
    /// The prompt as token ids, such as 1,2,3; this needs no tokenizer
    #[arg(long, value_name = "IDS", group = "input", allow_hyphen_values = true)]
    #[arg(value_delimiter = ',', value_parser = token)]
    pub tokens: Option<Vec<u32>>,
    /// Give the prompt to the model's chat template, as the user's message
    #[arg(long, conflicts_with = "tokens")]
    pub chat: bool,
    /// The most new tokens; 0 only reads the prompt
    #[arg(long, value_name = "N", default_value = "128", allow_negative_numbers = true)]
    pub max_tokens: usize,
    /// Go on past the model's end tokens
    #[arg(long)]
    pub ignore_eos: bool,
    /// The positions of the KV cache (default: the prompt and --max-tokens, within the model's limit)
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub context: Option<NonZeroUsize>,
    /// The format of the weights on the device: bf16, bfp8 or bfp4
    #[arg(long, default_value = "bf16")]
    pub format: Format,
    /// On the emulator: `wall` is the quickest, and models only one token's time on a card; `device`
    /// runs and times every token as on a card
    #[arg(long, default_value = "wall", value_parser = aim)]
    pub aim: Aim,
    /// Write the logits after each token of the prompt, as rows of f32
    #[arg(long, value_name = "FILE.npy")]
    pub logits: Option<PathBuf>,
    /// Break the device's time for a token down by step
    #[arg(long)]
    pub profile: bool,
    /// Draw each token from the logits divided by this (default: 0, which is greedy; 1 with --top-p)
    #[arg(long, value_name = "T", allow_negative_numbers = true, help_heading = SAMPLING)]
    pub temperature: Option<f64>,
    /// Draw only from the likeliest tokens whose probabilities add up to this
    #[arg(long, value_name = "P", allow_negative_numbers = true, help_heading = SAMPLING)]
    pub top_p: Option<f64>,
    #[command(flatten)]
    pub shared: Shared,
    #[command(flatten)]
    pub chips: Chips,
}

/// C = alpha A B + beta C0.
#[derive(Debug, Args)]
pub struct Scaling {
    /// Multiply the product by this
    #[arg(long, default_value = "1", allow_hyphen_values = true, value_parser = finite)]
    pub alpha: f64,
    /// Add this times C0
    #[arg(long, default_value = "0", allow_hyphen_values = true, value_parser = finite)]
    pub beta: f64,
    /// The old C that --beta multiplies
    #[arg(long, value_name = "C0", requires = "beta")]
    pub c: Option<PathBuf>,
}

/// The precision of a matrix product.
#[derive(Debug, Args)]
pub struct Product {
    /// f64 or f32 for that precision; tf32, bf16, bfp8 or bfp4 for the matrix unit (default: the
    /// precision of the operands)
    #[arg(long)]
    pub format: Option<ProductFormat>,
    /// Use the matrix unit, with this many passes for a product: lofi, hifi2, hifi3 or hifi4
    #[arg(long)]
    pub fidelity: Option<Fidelity>,
}

/// What `--format` names for a matrix product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProductFormat {
    /// f32 tensors on the matrix unit, which keeps 11 bits of each operand.
    Tf32,
    Plain(Format),
}

impl FromStr for ProductFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse::<Format>() {
            Ok(format) if format.is_float() => Ok(Self::Plain(format)),
            _ if text.eq_ignore_ascii_case("tf32") => Ok(Self::Tf32),
            _ => Err("give f64, f32, tf32, bf16, bfp8 or bfp4"),
        }
    }
}

impl fmt::Display for ProductFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tf32 => f.write_str("tf32"),
            Self::Plain(format) => format.fmt(f),
        }
    }
}

/// What every op takes.
#[derive(Debug, Args)]
pub struct Op {
    /// Run the op in this way; a name that it lacks lists those that it has
    #[arg(long, value_name = "NAME", conflicts_with = "tune")]
    pub candidate: Option<String>,
    /// Try every candidate, and run the quickest by wall time, or with --tune=device by the
    /// device's clock
    #[arg(long, value_name = "AIM", value_parser = aim)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "wall")]
    pub tune: Option<Aim>,
    /// Tune again even if there is a record
    #[arg(long, requires = "tune")]
    pub fresh: bool,
    #[command(flatten)]
    pub shared: Shared,
    #[command(flatten)]
    pub chips: Chips,
}

#[derive(Debug, Args)]
pub struct Check {
    /// A job file, or a folder with any of reader.cpp, compute.cpp and writer.cpp
    #[arg(value_name = "JOB.toml|FOLDER")]
    pub path: PathBuf,
    /// What to compile for (default: KOMOREBI_TARGET, or emulator)
    #[arg(long)]
    pub target: Option<Target>,
    /// The format of tensors and buffers that name none, as for `kmr run`
    #[arg(long)]
    pub format: Option<Format>,
}

#[derive(Debug, Args)]
pub struct Doctor {
    /// Examine only this target
    #[arg(long)]
    pub target: Option<Target>,
}

#[derive(Debug, Args)]
pub struct Explain {
    /// The name in a report's brackets, such as buffer-wrap (default: list every code)
    pub code: Option<String>,
}

#[derive(Debug, Args)]
pub struct New {
    /// The folder to make. Its last part names the package
    pub name: PathBuf,
    /// A checkout of the SDK, or its git URL (default: the checkout that kmr was built from)
    #[arg(long, value_name = "PATH_OR_GIT_URL")]
    pub sdk: Option<OsString>,
}

#[derive(Debug, Args)]
pub struct Completions {
    /// The shell that will read it
    pub shell: clap_complete::Shell,
}

fn finite(text: &str) -> Result<f64, String> {
    match text.parse().map(|value| (value, out_of_range(text, value))) {
        Ok((_, Some(problem))) => Err(format!("it is {problem}")),
        Ok((value, None)) if value.is_finite() => Ok(value),
        _ => Err("give a finite number".into()),
    }
}

fn token(text: &str) -> Result<u32, &'static str> {
    text.trim().parse().map_err(|_| "give whole numbers from 0 with commas between, such as 1,2,3")
}

fn aim(text: &str) -> Result<Aim, &'static str> {
    match text {
        "wall" => Ok(Aim::Wall),
        "device" => Ok(Aim::Device),
        _ => Err("give `wall` or `device`"),
    }
}
