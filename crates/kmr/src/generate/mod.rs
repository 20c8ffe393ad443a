//! `kmr generate`.

mod request;
mod run;

use komorebi::Session;

use crate::{Outcome, Result, cli::Generate};
use request::Request;

/// The text goes to standard output as it is made, unless that is to be `json`.
pub fn generate(flags: &Generate, json: bool, outcome: &mut Outcome) -> Result<()> {
    outcome.beside_text = true;
    let request = Request::read(flags)?;
    let session = flags.shared.without_seed().open(Session::builder(), outcome)?;
    let counts = flags.shared.counts().into_iter();
    let counts = counts.map(|count| count.map_or(session.cores(), |it| it.of(session.cores())));
    let mut left = counts.len();
    outcome.comparison = session.compare(counts).run_with(|cores, probe| {
        left -= 1;
        let run = run::Run { flags, request: &request, cores, last: left == 0, json };
        let (rows, generated) = run.perform(&session, probe)?;
        // They are shown if a later count fails.
        outcome.comparison.runs.extend(rows.iter().cloned());
        outcome.generated = Some(generated);
        Result::<_>::Ok(rows)
    })?;
    let logits = flags
        .logits
        .iter()
        .map(|path| format!("wrote {}, {:?}", path.display(), request.logits_shape()));
    outcome.notes.extend(logits);
    Ok(())
}
