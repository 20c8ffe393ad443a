//! Checking a load or a launch without running it, for `kmr check`.

use std::{path::PathBuf, sync::Arc};

use komorebi_device::{CoreGroup, ThreadSpec, includes};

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
        let (programs, groups, threads): (_, &[CoreGroup], &[ThreadSpec]) = match &self.kind {
            Kind::Load(plan) => (&plan.programs, &plan.groups, &plan.thread_specs),
            Kind::Launch(prepared) => (&prepared.programs, &prepared.groups, &[]),
        };
        crate::program::compile(&self.machine, programs, groups, || {
            self.machine.compile(groups, threads)
        })?;

        let kernels = groups.iter().flat_map(|group| &group.kernels);
        let kernels = kernels.map(|kernel| (&kernel.source, &kernel.include_dirs));
        let threads = threads.iter().map(|thread| (&thread.source, &thread.include_dirs));
        let runtime = Runtime::of(&self.machine)?;
        let mut files = Vec::new();
        for (source, folders) in kernels.chain(threads) {
            let own = folders.iter().filter(|&folder| *folder != runtime.include).cloned();
            files.extend(
                includes::reachable(std::slice::from_ref(source), &Vec::from_iter(own)).files,
            );
        }
        files.retain(|file| !runtime.cache.is_unpacked(file));
        files.sort();
        files.dedup();
        Ok(files)
    }
}
