//! Checking a load or a launch without running it, for `kmr check`.

use std::{path::PathBuf, sync::Arc};

use super::{Load, launch, load::Loaded};
use crate::{Command, Program, Result, chip::Chip, program::Launch};

/// A load or a launch that has passed every check that needs no compiler.
#[derive(Debug)]
pub struct Checked(Kind);

#[derive(Debug)]
enum Kind {
    Load(Loaded),
    Launch(Launch),
}

impl Checked {
    pub(crate) fn of_load(chip: &Arc<Chip>, load: &Load) -> Result<Self> {
        let (loaded, _claim) = load.prepare(chip)?;
        Ok(Self(Kind::Load(loaded)))
    }

    pub(crate) fn of_launch(chip: &Arc<Chip>, programs: &[&Program]) -> Result<Self> {
        let (launch, _claim) = launch::prepare(chip, programs)?;
        Ok(Self(Kind::Launch(launch)))
    }

    /// Refuses a command if [`Run::submit`](crate::Run::submit) would.
    pub fn command(&self, command: &Command) -> Result<()> {
        let Kind::Load(loaded) = &self.0 else {
            return Err(command.error("a launch takes no commands; load the program"));
        };
        // No run exists, so any handle that the command waits for is another run's.
        loaded.encode(command, u64::MAX).map(drop)
    }

    /// Compiles the kernels and the threads. Returns the user's files that they may include, the
    /// sources among them.
    pub fn compile(&self) -> Result<Vec<PathBuf>> {
        let (Kind::Load(Loaded { launch, .. }) | Kind::Launch(launch)) = &self.0;
        launch.compile()?;
        let (mut files, runtime) = (launch.files()?, launch.chip.runtime()?);
        files.retain(|file| !runtime.cache.is_unpacked(file));
        Ok(files)
    }
}
