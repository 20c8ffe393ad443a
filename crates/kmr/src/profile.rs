//! `kmr profile`: the profile of a saved trace, or those of two side by side.

use komorebi::trace::Summary;

use crate::{Outcome, Result, cli};

pub fn show(given: &cli::Profile, outcome: &mut Outcome) -> Result<()> {
    let first = Summary::read(&given.trace)?;
    let after = given.after.as_ref().map(Summary::read).transpose()?;
    outcome.profile = Some(after.as_ref().map_or_else(|| first.to_string(), |it| first.beside(it)));
    if let Some(path) = &given.plot {
        after.unwrap_or(first).plot(path)?;
        outcome.notes.push(format!("wrote {}", path.display()));
    }
    Ok(())
}
