//! Runs: loaded programs that take commands.

mod active;
mod checked;
mod encode;
mod hang;
pub(crate) mod launch;
mod load;
mod order;
mod queue;
mod starts;
mod subjects;
mod threads;
mod wait_any;

use std::{
    mem,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use komorebi_device::lock;

use active::ActiveRun;
pub(crate) use active::Goal;
pub use checked::Checked;
pub(crate) use encode::Encoded;
pub use load::Load;
pub(crate) use load::Loaded;
use queue::{Ended, Queue};
pub(crate) use starts::{Contents, Ending, Step, Stored};

use crate::{
    Command, Error, Event, Handle, Result, ThreadResult, Timings,
    chip::{Chip, Timer},
    values::timings::check_repeats,
};

/// Programs whose kernels are running, and wait for commands. Any number of threads may use it.
///
/// Dropping it aborts what is still going on, and reading a tensor that the aborted work was given is
/// then [`Error::Unfinished`]. [`stop`](Self::stop) lets the work finish first. An idle run lives for
/// as long as it is kept.
///
/// On the emulator, kernels run only while some thread waits or polls, and a timeout counts both
/// real and modelled time.
///
/// ```
/// use std::time::Duration;
/// use komorebi::{Command, Program, Session, include_kernels};
///
/// let program = Program::builder("handlers").kernels(include_kernels!("examples/handlers/kernels"));
/// let run = Session::open()?.load(&program.build()?)?;
/// let square = |n: u32| Command::new("multiply").queued(1).args((n, n)).result();
/// let handles = run.submit_many((1..=3).map(square))?;
/// let events = run.wait_all(&handles, Duration::from_secs(10))?;
/// let squares: Vec<_> = events.iter().filter_map(|event| event.result()).collect();
/// assert_eq!(squares, [1, 4, 9]);
/// run.stop()?;
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Debug)]
pub struct Run {
    pub(crate) active: Arc<ActiveRun>,
    /// What the last `wait_any` left of its list.
    drain: Mutex<wait_any::Drain>,
}

impl Run {
    pub(crate) fn load(chip: &Arc<Chip>, load: Load) -> Result<Self> {
        let _span = tracing::info_span!("load").entered();
        ActiveRun::start(chip, &load).map(|active| Self { active, drain: Mutex::default() })
    }

    /// Checks a command and queues it. It never waits.
    pub fn submit(&self, command: impl Into<Command>) -> Result<Handle> {
        let command = command.into();
        let _span = tracing::debug_span!("submit", handler = %command.handler).entered();
        Ok(self.active.submit(std::slice::from_ref(&command))?[0])
    }

    /// Queues many commands at less cost. If one is wrong, none is queued.
    pub fn submit_many(&self, commands: impl IntoIterator<Item = Command>) -> Result<Vec<Handle>> {
        let _span = tracing::debug_span!("submit_many").entered();
        self.active.submit(&commands.into_iter().collect::<Vec<_>>())
    }

    /// Waits for a command to end.
    ///
    /// The run keeps each event until a wait or a drain has covered it, and then the latest 4,096.
    ///
    /// # Errors
    /// After [`Error::Timeout`] the command goes on, and can be waited for again. A kernel's fault
    /// is reported by whichever wait is under way, and by every later one.
    pub fn wait(&self, handle: Handle, timeout: Duration) -> Result<Event> {
        Ok(self.wait_for(handle, &self.active.timer(timeout))?.event)
    }

    /// Submits a command and waits for it, within the [session's
    /// timeout](crate::SessionBuilder::timeout).
    pub fn call(&self, command: impl Into<Command>) -> Result<Event> {
        let handle = self.submit(command)?;
        Ok(self.wait_for(handle, &Timer::of_session(&self.active.chip))?.event)
    }

    pub(crate) fn wait_for(&self, handle: Handle, timer: &Timer) -> Result<Ended> {
        let _span = tracing::debug_span!("wait", command = handle.number).entered();
        self.active.wait(timer, Some(handle), |queue| goal(queue, handle))
    }

    /// Waits for a start to end, for as long as the dispatcher goes on issuing commands.
    pub(crate) fn wait_while_commands_end(&self, start: Handle) -> Result<()> {
        const LOOKS: u32 = 8;
        let ActiveRun { chip, loaded, .. } = &*self.active;
        let mut limit = Timer::of_session_or(chip, loaded.deadline);
        if limit.timeout > chip.timeout {
            limit.name = "`Sequence::deadline`";
        }
        let ended = |queue: &mut Queue| {
            Ok(if queue.is_open(start)? { Goal::Needs(1) } else { Goal::Met(()) })
        };
        let (mut seen, mut unchanged) = (None, 0);
        while unchanged < LOOKS {
            if self.active.try_wait(&Timer::new(chip, limit.timeout / LOOKS), ended)?.is_some() {
                return Ok(());
            }
            let sent = loaded.sent().map(|sent| sent.map(|command| command.sequence));
            unchanged = if seen.replace(sent) == Some(sent) { unchanged + 1 } else { 0 };
        }
        let mut error = self.active.timed_out(&limit, |queue| {
            format!("a step of {}", self.active.subjects(queue).command(Some(start.number)))
        });
        if let Error::Timeout(report) = &mut error {
            report.help = Some(format!(
                "give a longer {}. The sequence goes on: `replay.loaded().drain` waits for it, and \
                 dropping the `Replay` aborts it",
                limit.name
            ));
        }
        Err(error)
    }

    /// Whether its dispatcher can still be reached.
    pub(crate) fn is_alive(&self) -> bool {
        self.active.loaded.sent().is_some()
    }

    /// [Calls](Self::call) a command `repeats` times over, and times each on both clocks.
    ///
    /// ```
    /// # use komorebi::Command;
    /// # let kernels = komorebi::include_kernels!("examples/handlers/kernels");
    /// # let program = komorebi::Program::builder("handlers").kernels(kernels).cores(0..4).build()?;
    /// # let run = komorebi::Session::open()?.load(&program)?;
    /// let timings = run.measure(Command::new("add"), 20)?;
    /// println!("{timings}");
    /// assert_eq!(timings.repeats(), 20);
    /// # Ok::<(), komorebi::Error>(())
    /// ```
    pub fn measure(&self, command: impl Into<Command>, repeats: usize) -> Result<Timings> {
        check_repeats(repeats)?;
        let mut timings = Timings::default();
        for command in std::iter::repeat_n(command.into(), repeats) {
            let start = Instant::now();
            let event = self.call(command)?;
            timings.add(event.elapsed(), start.elapsed());
        }
        Ok(timings)
    }

    /// Waits for several commands, all within one timeout. The events are in the handles' order.
    pub fn wait_all(&self, handles: &[Handle], timeout: Duration) -> Result<Vec<Event>> {
        let _span = tracing::debug_span!("wait_all", commands = handles.len()).entered();
        // No event is taken until all are there, so that a timeout loses none.
        let mut open = handles.to_vec();
        open.sort_unstable();
        self.active.wait(&self.active.timer(timeout), None, |queue| {
            while let Some(&latest) = open.last() {
                if queue.is_open(latest)? {
                    return Ok(Goal::Needs(queue.events_until(latest.number)));
                }
                open.pop();
            }
            let events = handles.iter().filter_map(|&handle| queue.claim(handle).transpose());
            events.collect::<Result<_>>().map(Goal::Met)
        })
    }

    /// Waits until one of several commands has ended. If more have, it is the earliest submitted.
    ///
    /// To take events as they come, call it in a loop and remove each returned handle from the list.
    /// Such a loop does not sort or search the whole list again at each call.
    pub fn wait_any(&self, handles: &[Handle], timeout: Duration) -> Result<Event> {
        let _span = tracing::debug_span!("wait_any", commands = handles.len()).entered();
        let mut drain = mem::take(&mut *lock(&self.drain));
        drain.begin(handles);
        let Some(first) = drain.ends().next() else {
            return Err(Error::UnknownHandle {
                problem: "`wait_any` needs at least one handle".into(),
            });
        };
        let event = self.active.wait(&self.active.timer(timeout), Some(first), |queue| {
            let ended = drain.earliest(handles, queue.latest_ended, |it| queue.is_open(it))?;
            let event = ended.and_then(|handle| queue.claim(handle).transpose());
            Ok(event.transpose()?.map_or(Goal::Needs(1), Goal::Met))
        });
        *lock(&self.drain) = drain;
        event
    }

    /// A command's event, if it has ended. The emulator first runs for up to 10 modelled
    /// microseconds, so polling in a loop makes progress.
    pub fn poll(&self, handle: Handle) -> Result<Option<Event>> {
        let ended = self.active.try_wait(&self.active.poll_timer(), |queue| goal(queue, handle))?;
        Ok(ended.map(|ended| ended.event))
    }

    /// Waits for all commands submitted so far, and for threads that end by themselves.
    /// Returns how many of them no wait had covered.
    pub fn drain(&self, timeout: Duration) -> Result<usize> {
        let _span = tracing::debug_span!("drain").entered();
        self.active
            .wait_for_earlier(&self.active.timer(timeout), |queue, last| queue.claim_through(last))
    }

    /// Waits for all commands, within the session's timeout, and for threads, after stopping those
    /// that run [until stopped](crate::Thread::until_stopped). Then the kernels leave their loops,
    /// and the session can load again. If the run has failed, this returns why.
    pub fn stop(&self) -> Result<()> {
        let _span = tracing::info_span!("stop").entered();
        self.active.stop()
    }

    /// Waits for the thread on a cluster to return, and for its commands. It can be asked again,
    /// also after [`stop`](Self::stop).
    ///
    /// # Errors
    /// [`Error::Thread`] if it returned late or misused `kmx.h`; the run goes on. One that crashes
    /// or never returns ends the run with [`Error::Fault`].
    pub fn thread_result(&self, cluster: u32, timeout: Duration) -> Result<ThreadResult> {
        let _span = tracing::debug_span!("thread_result", cluster).entered();
        let timer = self.active.timer(timeout);
        let result = self.active.try_wait(&timer, |queue| {
            let record = queue.threads.record(cluster)?;
            record.reported = record.result.is_some();
            record.result.clone().map_or(Ok(Goal::Needs(1)), |result| result.map(Goal::Met))
        })?;
        result.ok_or_else(|| self.active.timed_out(&timer, |_| threads::name(cluster)))
    }

    /// The value that the thread on a cluster last gave to `kmx_progress`, or 0. The emulator first
    /// runs for a moment, as in [`poll`](Self::poll).
    pub fn thread_progress(&self, cluster: u32) -> Result<u32> {
        let mut marker = 0;
        self.active.try_wait(&self.active.poll_timer(), |queue| {
            let record = queue.threads.record(cluster)?;
            marker = record.end(&self.active.chip)?.marker;
            Ok(if record.result.is_some() { Goal::Met(()) } else { Goal::Needs(1) })
        })?;
        Ok(marker)
    }
}

fn goal(queue: &mut Queue, handle: Handle) -> Result<Goal<Ended>> {
    let ended = queue.claim_ended(handle)?;
    Ok(ended.map_or_else(|| Goal::Needs(queue.events_until(handle.number)), Goal::Met))
}

impl Drop for Run {
    fn drop(&mut self) {
        let _span = tracing::info_span!("abort").entered();
        self.active.abort();
    }
}
