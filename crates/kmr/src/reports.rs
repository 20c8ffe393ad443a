//! The files that tell about a subcommand's runs: the plot and the trace.

use std::{io::Write, path::PathBuf};

use komorebi::Session;
use komorebi_device::Draft;

use crate::{Outcome, Result, cli::Shared, failure::Blame, outputs::cannot_write};

#[derive(Debug, Default)]
pub struct Reports {
    plot: Option<PathBuf>,
    trace: Option<(PathBuf, Session)>,
}

impl Reports {
    pub fn new(flags: &Shared, session: &Session) -> Self {
        let trace = flags.trace.clone().map(|path| (path, session.clone()));
        Self { plot: flags.plot.clone(), trace }
    }

    /// Writes them, after a subcommand has ended with `result`. A trace helps with a failed kernel too.
    pub fn write(self, outcome: &mut Outcome, result: Result<()>) -> Result<()> {
        let ran = !matches!(&result, Err(failure) if failure.blame == Blame::Input);
        let traced = self.trace.filter(|_| ran).map_or(Ok(()), |(path, session)| {
            let trace = session.trace()?;
            Draft::save(&path, |file| trace.write_json(file)).map_err(cannot_write(&path))?;
            outcome.profile = result.is_ok().then(|| trace.profile());
            outcome.notes.push(format!("wrote {}", path.display()));
            Ok(())
        });
        result.and(traced)?;
        if let Some(path) = self.plot {
            let svg = outcome.comparison.svg();
            Draft::save(&path, |file| file.write_all(svg.as_bytes()))
                .map_err(cannot_write(&path))?;
            outcome.notes.push(format!("wrote {}", path.display()));
        }
        Ok(())
    }
}
