//! `kmr`, the command line of Komorebi. `docs/cli.md` is its manual.
//!
//! Each subcommand fills in an [`Outcome`] or returns a [`Failure`]; only [`Console`] prints them.

#![forbid(unsafe_code)]

mod check;
mod chips;
mod cli;
mod code_sizes;
mod console;
mod doctor;
mod examples;
mod explain;
mod failure;
mod files;
mod generate;
mod generated;
mod job;
mod new;
mod number;
mod ops;
mod outcome;
mod outputs;
mod profile;
mod progress;
mod shared_flags;
mod target_status;

use std::{env, process::ExitCode};

use clap::FromArgMatches;
use komorebi::Session;

use cli::{Action, Cli};
use console::Console;
use failure::{Failure, Result};
use outcome::Outcome;

/// Outside a job, only this variable lifts the SDK's timeouts.
const TIMEOUTS: [(&str, &str); 2] = [
    ("`SessionBuilder::timeout`", "timeout (`KOMOREBI_TIMEOUT_SCALE` multiplies it)"),
    ("`timeout`", "timeout (`KOMOREBI_TIMEOUT_SCALE` multiplies it)"),
];

fn main() -> ExitCode {
    let cli = match examples::command().try_get_matches().and_then(|it| Cli::from_arg_matches(&it))
    {
        Ok(cli) => cli,
        Err(error) => {
            let json = env::args_os().take_while(|word| word != "--").any(|word| word == "--json");
            return Console::open(json).usage(&error);
        }
    };
    let mut outcome = Outcome::default();
    // This comes before the console, which may point standard output elsewhere.
    let checked = cli.action.check(&mut outcome.files);
    let mut console = Console::open(cli.json);
    progress::start();
    progress::doing("starting");
    let result = match cli.action.on_chips() {
        None => checked.and_then(|()| act(&cli, &mut outcome)),
        Some((chips, shared)) => {
            console.is_follower = chips.is_follower();
            chips.run(
                shared.settings(Session::builder()),
                shared.cores.len(),
                &mut outcome,
                |outcome| shared.adopt_mesh(checked, outcome).and_then(|()| act(&cli, outcome)),
            )
        }
    };
    let result = result.map_err(|failure| failure.renamed(&TIMEOUTS));
    let warnings = outcome.session.take().map_or(Vec::new(), |session| session.warnings());
    progress::doing("working out the profile");
    let result = outcome.write_trace_and_plot(result);
    progress::hide();
    let report = result.as_ref().err().filter(|it| it.headed).map(|it| it.code.as_str());
    let pointer = explain::pointer(report.into_iter().chain(warnings.iter().map(|it| &*it.code)));
    let status = console.finish(&outcome, result);
    pointer.into_iter().for_each(console::note);
    status
}

fn act(cli: &Cli, outcome: &mut Outcome) -> Result<()> {
    progress::doing("reading the inputs");
    match &cli.action {
        Action::Run(run) => job::run(run, outcome).map_err(job::with_keys),
        Action::Matmul(matmul) => ops::matmul(matmul, outcome),
        Action::Gemv(gemv) => ops::gemv(gemv, outcome),
        Action::Apply(apply) => ops::apply(apply, outcome),
        Action::Contract(contract) => ops::contract(contract, outcome),
        Action::Helmholtz(helmholtz) => ops::helmholtz(helmholtz, outcome),
        Action::Generate(flags) => generate::generate(flags, cli.json, outcome),
        Action::Profile(given) => profile::show(given, outcome),
        Action::Check(check) => check::check(check, outcome),
        Action::Explain(given) => {
            (outcome.notes, outcome.codes) = explain::explain(given.code.as_deref())?;
            Ok(())
        }
        Action::New(new) => new::create(new, outcome),
        Action::Completions(given) => {
            let mut script = Vec::new();
            clap_complete::generate(given.shell, &mut examples::command(), "kmr", &mut script);
            outcome.source = Some(String::from_utf8_lossy(&script).into());
            Ok(())
        }
        Action::Doctor(doctor) => doctor::examine(doctor, outcome),
    }
}
