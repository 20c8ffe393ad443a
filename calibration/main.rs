//! Rebuilds figures that were measured on a card, and prints the emulator's modelled ones beside
//! them. It fails if one is out of bounds. `docs/timing.md` gives the method.
//!
//! With `figures` or `products` it prints only that table. With `fitted` it runs nothing that is
//! held out, which is how to work on the constants.

mod figures;
mod probes;
mod products;

use std::process::ExitCode;

use komorebi::{Grid, Session, Target};

use figures::Set;
use probes::Card;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// The bounds on each set's errors, in percent.
const MAX_MEDIAN: f64 = 4.0;
const MAX_ERROR: f64 = 12.0;
/// A few cycles in their kernels can move these by a tenth. The test runs with any compiler, and
/// so allows them more. CI runs the program too.
const UNSTEADY: [&str; 2] =
    ["broadcast 64 blocks of 24 KiB, window 1", "plain reads, 16 a barrier, A, a column of 10"];
const MAX_UNSTEADY: f64 = if cfg!(test) { 20.0 } else { MAX_ERROR };

/// Prints the figures of these sets, and then each set's errors. True: all are within the bounds.
fn report(card: &Card, sets: &[Set]) -> Outcome<bool> {
    println!("| Figure | Unit | Card | Model | Error | Set |\n|---|---|---|---|---|---|");
    let (mut errors, mut within) = (Vec::new(), true);
    for figure in figures::all().iter().filter(|figure| sets.contains(&figure.set)) {
        let figures::Figure { name, unit, card: measured, set, .. } = figure;
        let model = (figure.model)(card)?;
        let error = 100.0 * (model / measured - 1.0);
        let digits = if model < 10.0 { 2 } else { 1 };
        println!("| {name} | {unit} | {measured} | {model:.digits$} | {error:+.1}% | {set} |");
        errors.push((*set, error.abs()));
        within &= error.abs() < if UNSTEADY.contains(&&**name) { MAX_UNSTEADY } else { MAX_ERROR };
    }
    println!("\n| Set | Figures | Median error | Largest error | Over {MAX_ERROR}% |");
    println!("|---|---|---|---|---|");
    for set in sets.iter().copied().map(Some).chain([None]) {
        let own = errors.iter().filter(|one| set.is_none_or(|set| one.0 == set));
        let mut own: Vec<f64> = own.map(|one| one.1).collect();
        own.sort_by(f64::total_cmp);
        let count = own.len();
        let (median, largest) = ((own[(count - 1) / 2] + own[count / 2]) / 2.0, own[count - 1]);
        let over = own.iter().filter(|&&error| error > MAX_ERROR).count();
        let name = set.map_or("all".into(), |set| set.to_string());
        println!("| {name} | {count} | {median:.1}% | {largest:.1}% | {over} |");
        within &= median < MAX_MEDIAN;
    }
    Ok(within)
}

fn run(arguments: &[&str]) -> Outcome<bool> {
    let all = [Set::Given, Set::Fitted, Set::HeldOut];
    // Some kernels move pages only to be timed, and never fill them.
    let builder = || Session::builder().target(Target::Emulator).allow("unwritten-data");
    let open = || builder().grid(Grid::new(12, 10)).open();
    match arguments {
        [] => {
            let figures = run(&["figures"])?;
            println!();
            Ok(run(&["products"])? && figures)
        }
        ["figures"] => report(&Card(open()?), &all),
        ["fitted"] => report(&Card(open()?), &all[..2]),
        ["products"] => products::report(&open()?),
        _ => Err("give `figures`, `fitted` or `products`, or nothing for both tables".into()),
    }
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).map(|a| a.display().to_string()).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => eprintln!("error: a modelled figure is out of bounds"),
        Err(error) => eprintln!("error: {error}"),
    }
    ExitCode::FAILURE
}

#[test]
fn modelled_figures_keep_to_their_bounds_whether_fitted_or_held_out() {
    assert!(run(&["figures"]).unwrap());
}
