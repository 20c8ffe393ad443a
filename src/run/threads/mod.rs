//! A run's threads while they go on, and what they leave.

mod start;

use std::{mem::offset_of, time::Duration};

use bytemuck::Zeroable;
use komorebi_device::{Activity, KernelState};

use super::{Goal, Run};
use crate::{Error, Label, Result, ThreadResult, abi, machine::Machine};
pub(super) use start::{Placed, prepare};

#[derive(Debug)]
struct Record {
    placed: Placed,
    /// Once it has ended.
    result: Option<Result<ThreadResult>>,
    /// A wait has returned its result.
    reported: bool,
}

impl Record {
    fn end(&self, machine: &Machine) -> Result<abi::ThreadEnd> {
        let mut end = abi::ThreadEnd::zeroed();
        let address = self.placed.block + offset_of!(abi::Thread, end) as u32;
        let bytes = bytemuck::bytes_of_mut(&mut end);
        machine.lift(machine.device.read_l1(self.placed.cores[0], address, bytes)).map(|()| end)
    }
}

#[derive(Debug, Default)]
pub(super) struct Threads {
    records: Vec<Record>,
    stopping: bool,
}

/// "the thread on cluster 1".
pub(super) fn name(cluster: u32) -> String {
    format!("the thread on cluster {cluster}")
}

impl Threads {
    /// Lets them begin.
    pub fn start(machine: &Machine, placed: &[Placed]) -> Result<Self> {
        let record = |placed| Record { placed, result: None, reported: false };
        let threads =
            Self { records: placed.iter().cloned().map(record).collect(), stopping: false };
        threads.raise(machine, offset_of!(abi::Thread, go)).map(|()| threads)
    }

    /// Asks those that are still running to return.
    pub fn stop(&mut self, machine: &Machine) -> Result<()> {
        self.stopping = true;
        self.raise(machine, offset_of!(abi::Thread, stop))
    }

    fn raise(&self, machine: &Machine, flag: usize) -> Result<()> {
        let one = bytemuck::bytes_of(&[1_u32, 0, 0, 0]);
        for Placed { cores, block, .. } in self.running() {
            let post = |&core| machine.device.post(core, block + flag as u32, one);
            machine.lift(cores.iter().try_for_each(post))?;
        }
        Ok(())
    }

    pub fn running(&self) -> impl Iterator<Item = &Placed> {
        self.records.iter().filter(|record| record.result.is_none()).map(|record| &record.placed)
    }

    /// The running threads that will end with no more from the host.
    pub fn awaited(&self) -> usize {
        self.running().filter(|placed| self.stopping || !placed.until_stopped).count()
    }

    /// Whether one is still running, or has failed with no wait reporting it.
    pub fn unfinished(&self) -> bool {
        self.records.iter().any(|record| !record.reported && !matches!(record.result, Some(Ok(_))))
    }

    /// The dispatcher says that a thread has ended. `None`: there is no such thread.
    pub fn end(&mut self, machine: &Machine, cluster: u32) -> Result<Option<()>> {
        let Ok(record) = self.record(cluster) else { return Ok(None) };
        let end = record.end(machine)?;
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
                elapsed: machine
                    .elapsed(u64::from(end.cycles_high) << 32 | u64::from(end.cycles_low), false),
            }),
        });
        Ok(Some(()))
    }

    /// Fails with the first failure that no wait has reported, and forgets them.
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

    fn record(&mut self, cluster: u32) -> Result<&mut Record> {
        let found = self.records.iter_mut().find(|record| record.placed.cluster == cluster);
        let problem = "there is none in this run; clusters are 1, 2 and 3";
        found.ok_or_else(|| Error::Thread { thread: name(cluster), problem: problem.into() })
    }

    /// Adds to a report about a hang where the threads' own code is.
    pub fn annotate(&self, machine: &Machine, mut error: Error) -> Error {
        let (Error::Timeout(report) | Error::Deadline(report) | Error::Deadlock(report)) =
            &mut error
        else {
            return error;
        };
        if report.code == "timeout" && !self.stopping && self.awaited() > 0 {
            let note = "a thread is told to stop only if it was loaded with `until_stopped`";
            report.notes.push(note.into());
        }
        let states = self.running().next().map(|_| machine.device.kernels()).unwrap_or_default();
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

impl Run {
    /// Waits for the thread on a cluster to return, and for its commands. It can be asked again,
    /// also after [`stop`](Self::stop).
    ///
    /// # Errors
    /// [`Error::Thread`] if it returned late or misused `kmx.h`; the run goes on. One that crashes
    /// or never returns ends the run with [`Error::Fault`].
    pub fn thread_result(&self, cluster: u32, timeout: Duration) -> Result<ThreadResult> {
        let _span = tracing::debug_span!("thread_result", cluster).entered();
        let timer = self.engine.timer(timeout);
        let result = self.engine.pursue(&timer, |queue| {
            let record = queue.threads.record(cluster)?;
            record.reported = record.result.is_some();
            record.result.clone().map_or(Ok(Goal::Needs(1)), |result| result.map(Goal::Met))
        })?;
        result.ok_or_else(|| self.engine.timed_out(&timer, |_| name(cluster)))
    }

    /// The word that the thread on a cluster last gave to `kmx_progress`, or 0. The emulator first
    /// runs for a moment, as in [`poll`](Self::poll).
    pub fn thread_progress(&self, cluster: u32) -> Result<u32> {
        let mut marker = 0;
        self.engine.pursue(&self.engine.poll_timer(), |queue| {
            let record = queue.threads.record(cluster)?;
            marker = record.end(&self.engine.machine)?.marker;
            Ok(if record.result.is_some() { Goal::Met(()) } else { Goal::Needs(1) })
        })?;
        Ok(marker)
    }
}
