//! The run that an op's `run` leaves loaded, so that the next call need not load again.

use std::{
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use komorebi_device::{Processor, lock};

use crate::{Command, Load, Program, Result, Run, chip::Chip};

/// The most programs that stay loaded together.
const MAX_PROGRAMS: usize = 8;
/// Resident kernels keep all other work off a GPU, so there an idle run is stopped after this long.
const GPU_IDLE_LIMIT: Duration = Duration::from_secs(1);

/// Clones of a session share it.
#[derive(Clone, Debug, Default)]
pub(super) struct KeptRun(Arc<Mutex<Kept>>);

#[derive(Debug, Default)]
struct Kept {
    /// The programs that ran last, the latest at the end.
    recent: Vec<Program>,
    /// It has the last `loaded` of them.
    run: Option<(Run, Instant)>,
    loaded: usize,
    /// A thread is waiting for the run to become idle.
    watched: bool,
}

impl Kept {
    fn unload(&mut self) {
        self.loaded = 0;
        if let Some((run, _)) = self.run.take()
            && let Err(error) = run.stop()
        {
            tracing::debug!(%error, "a kept run did not stop cleanly");
        }
    }

    /// Takes a run that has a program, and loads one if need be.
    fn take_run(&mut self, chip: &Arc<Chip>, program: &Program) -> Result<Run> {
        // A program that comes back is in a loop with those that ran since, so they load together.
        let place = self.recent.iter().rposition(|own| own.stands_for(program));
        let together = place.map_or(1, |place| self.recent.len() - place);
        let program = place.map_or_else(|| program.clone(), |place| self.recent.remove(place));
        self.recent.push(program.clone());
        if place.is_some()
            && together <= self.loaded
            && let Some((run, _)) = self.run.take_if(|(run, _)| run.is_alive())
        {
            return Ok(run);
        }
        self.unload();
        self.recent.drain(..self.recent.len().saturating_sub(MAX_PROGRAMS));
        let load = |count: usize| {
            let others = self.recent.iter().rev().take(count).skip(1);
            let load = others.fold(Load::new(&program), Load::and).deadline(Duration::MAX);
            Run::load(chip, load).map(|run| (run, count))
        };
        // What does not fit together may still fit alone.
        let (run, loaded) =
            load(together).or_else(|error| if together > 1 { load(1) } else { Err(error) })?;
        self.loaded = loaded;
        Ok(run)
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.unload();
    }
}

impl KeptRun {
    /// Runs commands of a program, each within `timeout`, and leaves the program loaded.
    pub fn execute(
        &self,
        chip: &Arc<Chip>,
        program: &Program,
        commands: impl IntoIterator<Item = Command>,
        timeout: Duration,
    ) -> Result<()> {
        chip.output.refuse_in_callback()?;
        let commands = Vec::from_iter(commands);
        let mut kept = lock(&self.0);
        let run = kept.take_run(chip, program)?;
        // With the run loaded, a command of another program might find that program in it.
        let own = |command: Command| match &command.program {
            Some(other) if !other.is_like(program) => {
                let problem = format!("its program `{}` is not this plan's", other.name());
                Err(command.error(problem))
            }
            _ => Ok(command.program(program)),
        };
        for handle in run.submit_many(commands.into_iter().map(own).collect::<Result<Vec<_>>>()?)? {
            run.wait(handle, timeout)?;
        }
        kept.run = Some((run, Instant::now()));
        if matches!(chip.description().processor, Processor::Gpu(_)) && !kept.watched {
            kept.watched = self.watch();
            if !kept.watched {
                kept.unload();
            }
        }
        Ok(())
    }

    /// Starts a thread that stops the kept run once it is idle. False: that is not possible.
    fn watch(&self) -> bool {
        let kept = Arc::downgrade(&self.0);
        let is_over = |kept: Arc<Mutex<Kept>>| {
            let mut kept = lock(&kept);
            if kept.run.as_ref().is_none_or(|(_, used)| used.elapsed() >= GPU_IDLE_LIMIT) {
                kept.unload();
                kept.watched = false;
            }
            !kept.watched
        };
        let watch = move || {
            while !kept.upgrade().is_none_or(is_over) {
                thread::sleep(GPU_IDLE_LIMIT / 4);
            }
        };
        thread::Builder::new().name("komorebi idle run".into()).spawn(watch).is_ok()
    }

    /// Stops the kept run, if there is one, for something that needs its cores or its L1.
    pub fn evict(&self, chip: &Chip) {
        if !chip.output.in_callback() {
            lock(&self.0).unload();
        }
    }
}
