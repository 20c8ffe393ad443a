//! The state of a run's X280 threads, and their results.

mod start;

use std::mem::offset_of;

use komorebi_device::{Activity, KernelState};

use crate::{Error, Label, Result, ThreadResult, base::abi, chip::Chip};
pub(super) use start::{Placed, prepare};

#[derive(Debug)]
pub(crate) struct ThreadState {
    placed: Placed,
    /// Once it has ended.
    pub result: Option<Result<ThreadResult>>,
    /// A wait has returned its result.
    pub reported: bool,
}

impl ThreadState {
    pub fn end(&self, chip: &Chip) -> Result<abi::ThreadEnd> {
        let address = self.placed.block + offset_of!(abi::Thread, end) as u32;
        chip.read_l1(self.placed.cores[0], address)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Threads {
    records: Vec<ThreadState>,
    stopping: bool,
}

/// "the thread on cluster 1".
pub(super) fn name(cluster: u32) -> String {
    format!("the thread on cluster {cluster}")
}

impl Threads {
    /// Tells the threads to start.
    pub fn start(chip: &Chip, placed: &[Placed]) -> Result<Self> {
        let record = |placed| ThreadState { placed, result: None, reported: false };
        let threads =
            Self { records: placed.iter().cloned().map(record).collect(), stopping: false };
        threads.raise(chip, offset_of!(abi::Thread, go)).map(|()| threads)
    }

    /// Asks those that are still running to return.
    pub fn stop(&mut self, chip: &Chip) -> Result<()> {
        self.stopping = true;
        self.raise(chip, offset_of!(abi::Thread, stop))
    }

    fn raise(&self, chip: &Chip, flag: usize) -> Result<()> {
        for Placed { cores, block, .. } in self.running() {
            cores
                .iter()
                .try_for_each(|&core| chip.post(core, block + flag as u32, &[1_u32, 0, 0, 0]))?;
        }
        Ok(())
    }

    pub fn running(&self) -> impl Iterator<Item = &Placed> {
        self.records.iter().filter(|record| record.result.is_none()).map(|record| &record.placed)
    }

    /// Counts the running threads that will end without being told to stop.
    pub fn awaited(&self) -> usize {
        self.running().filter(|placed| self.stopping || !placed.until_stopped).count()
    }

    /// Whether one is still running, or has failed with no wait reporting it.
    pub fn unfinished(&self) -> bool {
        self.records.iter().any(|record| !record.reported && !matches!(record.result, Some(Ok(_))))
    }

    /// The dispatcher says that a thread has ended. `None`: there is no such thread.
    pub fn end(&mut self, chip: &Chip, cluster: u32) -> Result<Option<()>> {
        let Ok(record) = self.record(cluster) else { return Ok(None) };
        let end = record.end(chip)?;
        let problem = match end.error {
            abi::THREAD_FINE => None,
            abi::THREAD_LATE => Some("it returned after its deadline; raise `Thread::deadline`"),
            abi::THREAD_PARALLEL => Some(
                "it made a call that is for `kmx_main` from within a parallel function, or one \
                 that is for the lead on another cluster",
            ),
            abi::THREAD_RESULT => Some("it gave `kmx_result` over 48 words; use a region"),
            abi::THREAD_UNSERVED => {
                Some("it needs its other clusters, and one returned without calling `kmx_serve`")
            }
            _ => Some("its record is damaged; look for a stray write"),
        };
        record.result = Some(match problem {
            Some(problem) => Err(Error::Thread { thread: name(cluster), problem: problem.into() }),
            None => Ok(ThreadResult {
                code: end.code,
                words: end.words.iter().copied().take(end.count as usize).collect(),
                elapsed: chip
                    .elapsed(u64::from(end.cycles_high) << 32 | u64::from(end.cycles_low), false),
            }),
        });
        Ok(Some(()))
    }

    /// Marks all failures as reported, and returns the first that was not yet.
    pub fn report(&mut self) -> Result<()> {
        let mut first = Ok(());
        for record in self.records.iter_mut().filter(|record| !record.reported) {
            if let Some(Err(error)) = &record.result {
                record.reported = true;
                first = first.and(Err(error.clone()));
            }
        }
        first
    }

    pub fn record(&mut self, cluster: u32) -> Result<&mut ThreadState> {
        let found = self.records.iter_mut().find(|record| record.placed.cluster == cluster);
        let problem = "there is none in this run; clusters are 1, 2 and 3";
        found.ok_or_else(|| Error::Thread { thread: name(cluster), problem: problem.into() })
    }

    /// Adds the threads' source lines to a report about a hang.
    pub fn annotate(&self, chip: &Chip, mut error: Error) -> Error {
        let (Error::Timeout(report) | Error::Deadline(report) | Error::Deadlock(report)) =
            &mut error
        else {
            return error;
        };
        if report.code == "timeout" && !self.stopping && self.awaited() > 0 {
            let note = "a thread is told to stop only if it was loaded with `until_stopped`";
            report.notes.push(note.into());
        }
        let states = self.running().next().map(|_| chip.kernel_states()).unwrap_or_default();
        for KernelState { core, kernel, activity, site, .. } in states {
            let place = |placed: &Placed| {
                Some((placed.cluster, placed.cores.iter().position(|&own| own == core)?))
            };
            let Some((cluster, index)) = self.running().find_map(place) else { continue };
            if site.is_some() && report.labels.iter().all(|label| label.site != site) {
                let doing =
                    if activity == Activity::Running { "is still running" } else { "waits" };
                let text = format!("core {index} of {} {doing} here", name(cluster));
                report.labels.push(Label::new(core, kernel, site, text));
            }
        }
        error
    }
}
