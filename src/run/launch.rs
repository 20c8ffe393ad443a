//! Running plain tt-metal kernels, with no runtime around them.

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use komorebi_device::{Code, CoreGroup, Until, Waited};

use crate::{
    Arg, Elapsed, Error, Program, Result, event,
    machine::{Claim, Machine, Timer, lock},
    program::{Lowering, Sources},
    run::Scene,
};

pub(crate) fn compile(machine: &Arc<Machine>, program: &Program) -> Result<()> {
    let _span = tracing::info_span!("compile", program = program.name()).entered();
    let mut lowering = Lowering::new(machine);
    let (placed, groups) = (lowering.place([program])?, [lowering.group(program, None)?]);
    Sources { programs: &placed, groups: &groups, threads: &[] }.compile(machine)
}

/// A launch that has been checked.
#[derive(Debug)]
pub(crate) struct Prepared {
    /// Each program, with its cores of the grid.
    programs: Vec<(Program, Range<u32>)>,
    groups: Vec<CoreGroup>,
    /// They keep their tensors alive.
    args: Vec<Arg>,
}

impl Prepared {
    pub fn sources(&self) -> Sources<'_> {
        Sources { programs: &self.programs, groups: &self.groups, threads: &[] }
    }
}

/// Makes every check that needs no compiler, and takes the buffers' L1.
pub(crate) fn prepare(machine: &Arc<Machine>, programs: &[&Program]) -> Result<(Prepared, Claim)> {
    if programs.is_empty() {
        return Err(Error::setting("a launch's programs", "[]", "give at least one"));
    }
    if let Some(program) = programs.iter().find(|program| program.routing().is_some()) {
        return Err(program.error("it has a dynamic handler, which needs commands; load it"));
    }
    let mut lowering = Lowering::new(machine);
    let placed = lowering.place(programs.iter().copied())?;
    let groups = programs.iter().map(|program| lowering.group(program, None));
    let groups = groups.collect::<Result<Vec<_>>>()?;
    let mut claim = Claim::new(machine)?;
    claim.take_buffers(|free| Lowering::buffer_bytes(&groups, free))?;
    Ok((Prepared { programs: placed, groups, args: lowering.kept }, claim))
}

pub(crate) fn launch(
    machine: &Arc<Machine>,
    programs: &[&Program],
    timeout: Duration,
) -> Result<Elapsed> {
    let name = programs.iter().map(|program| program.name()).collect::<Vec<_>>().join(" + ");
    let _span = tracing::info_span!("launch", program = name).entered();
    let (prepared, _claim) = prepare(machine, programs)?;
    lock(&machine.tensors).reuse(Lowering::words(machine, &prepared.args, &prepared.groups))?;
    prepared.sources().launch(machine)?;

    let start = Instant::now();
    match machine.wait_out(Until::Returned, &Timer::new(machine, timeout))? {
        Waited::Done => Ok(match machine.device.clock() {
            Some(cycles) => machine.elapsed(cycles, programs.iter().any(|p| p.uses_vectors())),
            None => Elapsed { cycles: event::cycles(start.elapsed()), modelled: false },
        }),
        Waited::Stalled => {
            Err(Scene::of_launch(machine).deadlock(&format!("`{name}` cannot finish")))
        }
        Waited::TimedOut => {
            let title = format!("`{name}` did not finish within {timeout:?}");
            let help = "look for a loop that never ends, or give a longer `timeout`";
            Err(Error::Deadline(Scene::of_launch(machine).report(Code::Deadline, title, help)))
        }
    }
}
