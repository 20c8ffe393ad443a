//! Where a plain launch runs, and over which NoC.

use std::{ops::Range, sync::Arc};

use super::{Program, ProgramBuilder, settings::Settings};
use crate::{CoreSet, Grid, Kernel, Result, values::cores::Cores};

impl ProgramBuilder {
    /// Like [`cores`](Self::cores), for a rectangle or a list. [`core_args`](Self::core_args) count
    /// the cores in the set's order.
    ///
    /// Commands name ranges of cores, so a program that is loaded or has a broadcast takes only a set
    /// that is a range.
    pub fn place(self, cores: CoreSet) -> Self {
        match cores.range() {
            Some(range) => self.cores(range),
            None => Self(Settings { cores: None, placement: Some(cores), ..self.0 }),
        }
    }

    /// Gives the reader NoC 0 or 1 as its `noc_index`, and the writer the other. The default is 0.
    /// Only a program that is launched may change it, since the runtime's kernels rely on it.
    pub fn reader_noc(mut self, noc: u8) -> Self {
        if noc > 1 {
            self.0.problem.get_or_insert(format!("there is no NoC {noc}; give 0 or 1"));
        }
        Self(Settings { reader_noc: noc, ..self.0 })
    }
}

impl Settings {
    pub(super) fn noc_of(&self, kernel: Kernel) -> u8 {
        self.reader_noc ^ u8::from(kernel == Kernel::Writer)
    }
}

impl Program {
    /// The program on each run of neighbours among its cores. A device takes only such runs.
    pub(super) fn on_runs(&self, grid: Grid) -> Result<Vec<(Self, Range<u32>)>> {
        let (Some(set), None) = (&self.built.settings.placement, &self.id.cores) else {
            let what = || format!("program `{}`", self.name());
            let cores = Cores::within(self.id.cores.as_ref(), grid.cores(), &what)?;
            return Ok(vec![(self.clone(), cores)]);
        };
        let order: Arc<[u32]> = set.on(grid).map_err(|problem| self.error(problem))?.into();
        let mut sorted = order.to_vec();
        sorted.sort_unstable();
        let on_run = |run: &[u32]| {
            let (cores, order) = (run[0]..run[0] + run.len() as u32, Arc::clone(&order));
            (Self { order: (*order != *run).then_some(order), ..self.on(cores.clone()) }, cores)
        };
        Ok(sorted.chunk_by(|core, next| core + 1 == *next).map(on_run).collect())
    }

    /// All its cores in their order, given the run that it is on.
    pub(super) fn all_cores(&self, run: &Range<u32>) -> Vec<u32> {
        self.order.as_deref().map_or_else(|| run.clone().collect(), Vec::from)
    }

    /// Refuses what only a plain launch with no broadcast can have.
    pub(super) fn check_placement(&self, is_loaded: bool) -> Result<(), String> {
        let settings = &self.built.settings;
        let (kind, fix) = match (is_loaded, settings.broadcasts.is_empty()) {
            (true, _) => ("is loaded", "launch it"),
            (_, false) => ("has a broadcast", "multicast in its kernels"),
            _ => return Ok(()),
        };
        if self.order.is_some() {
            Err(format!("its cores are no range, and it {kind}; give it a range, or {fix}"))
        } else if settings.reader_noc != 0 {
            Err(format!(
                "its reader has NoC 1, and it {kind}; leave the NoCs as they are, or {fix}"
            ))
        } else {
            Ok(())
        }
    }
}
