//! Running plain tt-metal kernels, with no runtime around them.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use komorebi_device::{Code, Until, Waited, lock};

use super::hang::HangReport;
use crate::{
    Elapsed, Error, Program, Result,
    base::time,
    chip::{Chip, Claim, Timer},
    program::Launch,
};

/// Makes every check that needs no compiler, and takes the buffers' L1.
pub(crate) fn prepare(chip: &Arc<Chip>, programs: &[&Program]) -> Result<(Launch, Claim)> {
    if programs.is_empty() {
        return Err(Error::setting("a launch's programs", "[]", "give at least one"));
    }
    if let Some(program) = programs.iter().find(|program| program.routing().is_some()) {
        return Err(program.error("it has a dynamic handler, which needs commands; load it"));
    }
    let launch = Launch::plain(chip, programs)?;
    let mut claim = Claim::new(chip)?;
    claim.reserve_buffers(|free| launch.buffer_bytes(free))?;
    Ok((launch, claim))
}

pub(crate) fn launch(
    chip: &Arc<Chip>,
    programs: &[&Program],
    timeout: Duration,
) -> Result<Elapsed> {
    let name = programs.iter().map(|program| program.name()).collect::<Vec<_>>().join(" + ");
    let _span = tracing::info_span!("launch", program = name).entered();
    let (launch, _claim) = prepare(chip, programs)?;
    lock(&chip.tensors).admit(launch.possible_addresses())?;
    launch.start()?;

    let start = Instant::now();
    match chip.wait(Until::Returned, &Timer::new(chip, timeout))? {
        Waited::Done => Ok(match chip.clock() {
            Some(cycles) => chip.elapsed(cycles, launch.is_unmodelled()),
            None => Elapsed { cycles: time::cycles(start.elapsed()), modelled: false },
        }),
        Waited::Stalled => {
            Err(HangReport::of_launch(chip).deadlock(&format!("`{name}` cannot finish")))
        }
        Waited::TimedOut => {
            let title = format!("`{name}` did not finish within {timeout:?}");
            let help = "look for a loop that never ends, or give a longer `timeout`";
            Err(Error::Deadline(HangReport::of_launch(chip).report(Code::Deadline, title, help)))
        }
    }
}
