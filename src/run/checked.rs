//! Checking a load or a launch without running it, for `kmr check`.

use std::{path::PathBuf, sync::Arc};

use komorebi_device::lock;

use super::{Load, launch, load::Loaded};
use crate::{
    Command, Program, Result,
    chip::{CheckedCode, Chip, Claim},
    program::Launch,
};

/// A load or a launch that has passed every check that needs no compiler.
#[derive(Debug)]
pub struct Checked {
    kind: Kind,
    /// What it leaves of L1.
    free_l1: u64,
}

#[derive(Debug)]
enum Kind {
    Load(Loaded),
    Launch(Launch),
}

impl Checked {
    pub(crate) fn of_load(chip: &Arc<Chip>, load: &Load) -> Result<Self> {
        let (loaded, _claim) = load.prepare(chip)?;
        Ok(Self { kind: Kind::Load(loaded), free_l1: chip.largest_free_l1() })
    }

    pub(crate) fn of_launch(chip: &Arc<Chip>, programs: &[&Program]) -> Result<Self> {
        let (launch, _claim) = launch::prepare(chip, programs)?;
        Ok(Self { kind: Kind::Launch(launch), free_l1: chip.largest_free_l1() })
    }

    /// Refuses a command if [`Run::submit`](crate::Run::submit) would.
    pub fn command(&self, command: &Command) -> Result<()> {
        let Kind::Load(loaded) = &self.kind else {
            return Err(command.error("a launch takes no commands; load the program"));
        };
        // No run exists, so any handle that the command waits for is another run's.
        loaded.encode(command, u64::MAX).map(drop)
    }

    /// Compiles the kernels and the threads. Returns the user's files that they may include, the
    /// sources among them.
    pub fn compile(&self) -> Result<Vec<PathBuf>> {
        let (Kind::Load(Loaded { launch, .. }) | Kind::Launch(launch)) = &self.kind;
        launch.compile()?;
        self.measure(launch)?;
        let (mut files, runtime) = (launch.files()?, launch.chip.runtime()?);
        files.retain(|file| !runtime.cache.is_unpacked(file));
        Ok(files)
    }

    /// Refuses code that does not fit, and keeps its sizes for `Session::checked_code`.
    fn measure(&self, launch: &Launch) -> Result<()> {
        let (chip, specs) = (&launch.chip, &launch.specs[..launch.programs.len()]);
        let Some(sizes) = launch.measure(specs, &Claim::new(chip)?)? else { return Ok(()) };
        launch.check_code(&sizes, self.free_l1)?;
        let CheckedCode { programs, shared } = &mut *lock(&chip.checked_code);
        *shared = launch.shared_specs().next().map(|_| (sizes.l1.into(), self.free_l1));
        programs.retain(|old| sizes.programs.iter().all(|new| new.program != old.program));
        programs.extend(sizes.programs);
        Ok(())
    }
}
