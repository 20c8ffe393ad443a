//! Checking a load or a launch without running it, for `kmr check`.

use std::{path::PathBuf, sync::Arc};

use super::{Load, Plan};
use crate::{Command, Error, Program, Result, launch, machine::Machine, program::Runtime};

/// A load or a launch that has passed every check that needs no compiler.
#[derive(Debug)]
pub struct Checked {
    machine: Arc<Machine>,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    Load(Plan),
    Launch(launch::Prepared),
}

impl Checked {
    pub(crate) fn of_load(machine: &Arc<Machine>, load: &Load) -> Result<Self> {
        let (plan, _claim) = load.prepare(machine)?;
        Ok(Self { machine: Arc::clone(machine), kind: Kind::Load(plan) })
    }

    pub(crate) fn of_launch(machine: &Arc<Machine>, programs: &[&Program]) -> Result<Self> {
        let (prepared, _claim) = launch::prepare(machine, programs)?;
        Ok(Self { machine: Arc::clone(machine), kind: Kind::Launch(prepared) })
    }

    /// Refuses a command if [`Run::submit`](crate::Run::submit) would.
    pub fn command(&self, command: &Command) -> Result<()> {
        let Kind::Load(plan) = &self.kind else {
            let problem = "a launch takes no commands; load the program".into();
            return Err(Error::Command { handler: command.handler.to_string(), problem });
        };
        // No run exists, so any handle that the command waits for is another run's.
        plan.encode(command, &self.machine, u64::MAX).map(drop)
    }

    /// Compiles the kernels and the threads. Returns the user's files that they may include, the
    /// sources among them.
    pub fn compile(&self) -> Result<Vec<PathBuf>> {
        let sources = match &self.kind {
            Kind::Load(plan) => plan.sources(),
            Kind::Launch(prepared) => prepared.sources(),
        };
        sources.compile(&self.machine)?;
        let runtime = Runtime::of(&self.machine)?;
        let mut files = sources.files(runtime);
        files.retain(|file| !runtime.cache.is_unpacked(file));
        Ok(files)
    }
}
