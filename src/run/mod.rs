//! Runs: loaded programs that take commands.

mod active;
mod checked;
mod encode;
mod hang;
pub(crate) mod launch;
mod load;
mod queue;
mod scripts;
mod starts;
mod threads;
mod wait_any;

use std::{
    mem,
    sync::{Arc, Mutex},
    time::Duration,
};

pub(crate) use active::Engine;
use active::Goal;
pub use checked::Checked;
pub(crate) use hang::Scene;
pub use load::Load;
use load::Plan;
pub use starts::Upload;

use crate::{
    Command, Error, Event, Handle, Result,
    machine::{Machine, Timer, lock},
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
    engine: Arc<Engine>,
    /// What the last `wait_any` left of its list.
    drain: Mutex<wait_any::Drain>,
}

impl Run {
    pub(crate) fn load(machine: &Arc<Machine>, load: Load) -> Result<Self> {
        let _span = tracing::info_span!("load").entered();
        Engine::start(machine, &load).map(|engine| Self { engine, drain: Mutex::default() })
    }

    /// Checks a command and queues it. It never waits.
    pub fn submit(&self, command: Command) -> Result<Handle> {
        let _span = tracing::debug_span!("submit", handler = %command.handler).entered();
        Ok(self.engine.submit(std::slice::from_ref(&command))?[0])
    }

    /// Queues many commands at less cost. If one is wrong, none is queued.
    pub fn submit_many(&self, commands: impl IntoIterator<Item = Command>) -> Result<Vec<Handle>> {
        let _span = tracing::debug_span!("submit_many").entered();
        self.engine.submit(&commands.into_iter().collect::<Vec<_>>())
    }

    /// Waits for a command to end.
    ///
    /// The run keeps each event until a wait or a drain has covered it, and then the latest 4,096.
    ///
    /// # Errors
    /// After [`Error::Timeout`] the command goes on, and can be waited for again. What a kernel did
    /// wrong is reported by whichever wait is under way, and by all that follow.
    pub fn wait(&self, handle: Handle, timeout: Duration) -> Result<Event> {
        let _span = tracing::debug_span!("wait", command = handle.number).entered();
        self.engine.wait(&self.engine.timer(timeout), Some(handle), self.goal(handle))
    }

    /// Submits a command and waits for it, within the [session's
    /// timeout](crate::SessionBuilder::timeout).
    pub fn call(&self, command: Command) -> Result<Event> {
        let handle = self.submit(command)?;
        let _span = tracing::debug_span!("wait", command = handle.number).entered();
        self.engine.wait(&Timer::of_session(&self.engine.machine), Some(handle), self.goal(handle))
    }

    /// Waits for several commands, all within one timeout. The events are in the handles' order.
    pub fn wait_all(&self, handles: &[Handle], timeout: Duration) -> Result<Vec<Event>> {
        let _span = tracing::debug_span!("wait_all", commands = handles.len()).entered();
        // No event is taken until all are there, so that a timeout loses none.
        let mut open = handles.to_vec();
        open.sort_unstable();
        self.engine.wait(&self.engine.timer(timeout), None, |queue| {
            while let Some(&latest) = open.last() {
                if queue.is_open(latest)? {
                    return Ok(Goal::Needs(
                        queue.events_until(latest.number, self.engine.plan.depth),
                    ));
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
        let event = self.engine.wait(&self.engine.timer(timeout), Some(first), |queue| {
            let ended = drain.earliest(handles, queue.latest_ended, |it| queue.is_open(it))?;
            let event = ended.and_then(|handle| queue.claim(handle).transpose());
            Ok(event.transpose()?.map_or(Goal::Needs(1), Goal::Met))
        });
        *lock(&self.drain) = drain;
        event
    }

    /// A command's event, if it has ended. The emulator first runs for up to 10 modelled
    /// microseconds, so polling in a loop gets there.
    pub fn poll(&self, handle: Handle) -> Result<Option<Event>> {
        self.engine.pursue(&self.engine.poll_timer(), self.goal(handle))
    }

    /// Waits for all commands submitted so far, and for threads that end by themselves.
    /// Returns how many of them no wait had covered.
    pub fn drain(&self, timeout: Duration) -> Result<usize> {
        let _span = tracing::debug_span!("drain").entered();
        self.engine
            .wait_for_earlier(&self.engine.timer(timeout), |queue, last| queue.claim_through(last))
    }

    /// Waits for all commands, within the session's timeout, and for threads, telling those that run
    /// until then. Then it has the kernels leave their loops, and the session can load again. If the
    /// run has failed, this returns why.
    pub fn stop(&self) -> Result<()> {
        let _span = tracing::info_span!("stop").entered();
        self.engine.stop()
    }

    fn goal(&self, handle: Handle) -> impl Fn(&mut queue::Queue) -> Result<Goal<Event>> {
        let depth = self.engine.plan.depth;
        move |queue| {
            let event = queue.claim(handle)?;
            Ok(event
                .map_or_else(|| Goal::Needs(queue.events_until(handle.number, depth)), Goal::Met))
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _span = tracing::info_span!("abort").entered();
        self.engine.abort();
    }
}
