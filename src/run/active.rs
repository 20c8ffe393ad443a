//! Drives a run: submitting, waiting from any number of threads, and ending.
//!
//! One waiter at a time is the driver. It waits on the device without the lock, collects the events
//! for everybody, and wakes the others.

use std::{
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use komorebi_device::{Allocation, Code, Until, Waited, lock};

use super::{
    Encoded,
    hang::HangReport,
    load::{Load, Loaded},
    queue::Queue,
    subjects::Subjects,
    threads::Threads,
};
use crate::{
    Command, Error, Handle, Result,
    base::abi,
    chip::{Chip, Claim, PendingWork, Timer},
};

/// How long stopped kernels get to leave their loops, in real time and in modelled time.
const GRACE: (Duration, Duration) = (Duration::from_millis(400), Duration::from_micros(200));

/// Whether a wait has what it is waiting for.
pub(crate) enum Goal<T> {
    Met(T),
    /// At least this many events must come first.
    Needs(usize),
}

#[derive(Debug)]
pub(crate) struct ActiveRun {
    pub id: u64,
    pub chip: Arc<Chip>,
    pub loaded: Loaded,
    state: Mutex<State>,
    changed: Condvar,
    /// The run has failed, and its kernels are leaving while the state is locked.
    failing: AtomicBool,
    /// A wait has ended with `Error::Timeout`.
    pub has_timed_out: AtomicBool,
}

#[derive(Debug)]
struct State {
    queue: Queue,
    /// The launch, or why it is over.
    launch: Result<Claim>,
    driving: bool,
    followers: usize,
    /// `stop` has begun, so no more commands are taken.
    closing: bool,
}

impl State {
    fn end(&mut self, why: Error) -> Error {
        if let Ok(claim) = &self.launch {
            let dropped = self.queue.dropped_tensors.drain(..).map(|(_, allocation)| allocation);
            lock(&claim.chip.dropped_tensors).extend(dropped);
            self.launch = Err(why.clone());
        }
        why
    }
}

impl ActiveRun {
    pub fn start(chip: &Arc<Chip>, load: &Load) -> Result<Arc<Self>> {
        static RUNS: AtomicU64 = AtomicU64::new(0);
        let (mut loaded, mut claim) = load.prepare(chip)?;
        loaded.launch.reserve_code(&mut claim)?;
        if !loaded.threads.is_empty() {
            lock(&chip.tensors).admit(loaded.launch.possible_addresses())?;
        }
        loaded.launch.start()?;
        let id = RUNS.fetch_add(1, Relaxed);
        chip.tracer.identify(id);
        let mut queue = Queue::new(id, &loaded);

        // On a target with a modelled clock, the deadline also limits the code before `run()`.
        let timer =
            Timer::with_modelled(chip, chip.timeout, loaded.deadline.max(Duration::from_millis(1)));
        let waited = chip.wait(queue.progress(0), &timer)?;
        let subject = format!("`{}` cannot start", loaded.launch.programs[0].0.name());
        if waited != Waited::Done || queue.collect(chip)?.is_some() {
            let hang = HangReport::of_run(chip, &loaded);
            let error = match waited {
                Waited::Done => {
                    wind_down(chip).map(|()| HangReport::of_run(chip, &loaded).gave_up(&subject))?
                }
                Waited::Stalled => hang.deadlock(&subject),
                Waited::TimedOut => {
                    let title = format!("{subject}: not every kernel has reached its `run` loop");
                    let help = format!(
                        "look for a loop that never ends before `run`, or raise {}",
                        timer.expired_setting()
                    );
                    Error::Deadline(hang.report(Code::Deadline, title, &help))
                }
            };
            abort(chip, &queue);
            return Err(error);
        }
        queue.threads = Threads::start(chip, &loaded.threads)?;
        let state =
            State { queue, launch: Ok(claim), driving: false, followers: 0, closing: false };
        let chip = Arc::clone(chip);
        let (state, changed, failing) = (Mutex::new(state), Condvar::new(), false.into());
        let has_timed_out = false.into();
        let run = Arc::new(Self { id, chip, loaded, state, changed, failing, has_timed_out });
        *lock(&run.chip.run) = Some(Arc::<Self>::downgrade(&run));
        Ok(run)
    }

    /// Checks all the commands, and only then queues them.
    pub fn submit(&self, commands: &[Command]) -> Result<Vec<Handle>> {
        let encode = |command| self.loaded.encode(command, self.id);
        let encoded = commands.iter().map(encode).collect::<Result<Vec<_>>>()?;
        self.send(false, |queue| {
            self.admit(queue, &encoded)?;
            Ok(encoded.into_iter().map(|command| queue.push(command)).collect())
        })
    }

    /// Refuses work if its arguments, or the programs' own, point at an unfinished tensor.
    pub fn admit(&self, queue: &Queue, work: &[Encoded]) -> Result<()> {
        let words = work.iter().flat_map(|Encoded { accesses, words, .. }| {
            accesses.iter().map(|access| access.memory.address()).chain(words.iter().copied())
        });
        let of_programs = (queue.last == 0).then(|| self.loaded.launch.possible_addresses());
        lock(&self.chip.tensors).admit(words.chain(of_programs.into_iter().flatten()))
    }

    /// Changes the queue, unless the run has ended, and sends the result to the dispatcher.
    pub fn send<T>(
        &self,
        while_closing: bool,
        change: impl FnOnce(&mut Queue) -> Result<T>,
    ) -> Result<T> {
        self.chip.output.refuse_in_callback()?;
        let mut state = lock(&self.state);
        state.launch.as_ref().map_err(Error::clone)?;
        if state.closing && !while_closing {
            return Err(Error::Stopped);
        }
        let answer = change(&mut state.queue)?;
        state.queue.flush(&self.chip).map_err(|error| state.end(error))?;
        Ok(answer)
    }

    pub fn timer(&self, timeout: Duration) -> Timer {
        Timer::new(&self.chip, timeout)
    }

    /// The timer of a poll. A modelled chip advances equally each time, however busy the host is.
    pub fn poll_timer(&self) -> Timer {
        let wall = self.chip.clock().map_or(Duration::ZERO, |_| Timer::SLICE);
        Timer::with_modelled(&self.chip, wall, Duration::from_micros(10))
    }

    /// Lets the chip run until a goal is met. Returns `None` if the timer expires first.
    pub fn try_wait<T>(
        &self,
        timer: &Timer,
        mut goal: impl FnMut(&mut Queue) -> Result<Goal<T>>,
    ) -> Result<Option<T>> {
        self.chip.output.refuse_in_callback()?;
        let mut state = lock(&self.state);
        let mut tried = false;
        loop {
            let needed = match goal(&mut state.queue)? {
                Goal::Met(answer) => return Ok(Some(answer)),
                Goal::Needs(events) => events,
            };
            state.launch.as_ref().map_err(Error::clone)?;
            if tried && timer.expired(&self.chip) {
                return Ok(None);
            }
            tried = true;
            if state.driving {
                state.followers += 1;
                let waited = self.changed.wait_timeout(state, timer.left().min(Timer::SLICE));
                state = waited.unwrap_or_else(PoisonError::into_inner).0;
                state.followers -= 1;
            } else {
                state = self.drive(state, needed, timer);
            }
        }
    }

    fn drive<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        needed: usize,
        timer: &Timer,
    ) -> MutexGuard<'a, State> {
        /// Clears `driving` even if a print callback panics.
        struct Driver<'a>(&'a ActiveRun);
        impl Drop for Driver<'_> {
            fn drop(&mut self) {
                if std::thread::panicking() {
                    lock(&self.0.state).driving = false;
                }
            }
        }

        let until = state.queue.progress(if state.followers > 0 { 1 } else { needed });
        let posts = state.queue.posts;
        state.driving = true;
        drop(state);
        let driver = Driver(self);
        // Collecting at a slice's end would send the backlog at a time that depends on the host's
        // speed.
        let waited = loop {
            let waited = self.chip.wait_slice(until, timer);
            let slice_ended = matches!(waited, Ok(Waited::TimedOut)) && !timer.expired(&self.chip);
            // Once another thread has ended the run, the device's launch may be that of the next.
            let must_return = |state: &State| state.followers > 0 || state.launch.is_err();
            if !slice_ended || must_return(&lock(&self.state)) {
                break waited;
            }
        };
        drop(driver);

        let mut state = lock(&self.state);
        state.driving = false;
        if state.launch.is_ok()
            && let Err(error) = self.collect(&mut state.queue, until, waited, posts)
        {
            let error = state.queue.threads.annotate(&self.chip, error);
            let error = self.subjects(&state.queue).annotate(error);
            state.end(error);
        }
        if state.followers > 0 {
            self.changed.notify_all();
        }
        state
    }

    /// Collects the events after a wait on the device. An error ends the run. `posts` is as it was
    /// before the wait.
    fn collect(
        &self,
        queue: &mut Queue,
        until: Until,
        waited: Result<Waited>,
        posts: u64,
    ) -> Result<()> {
        let (chip, loaded) = (&self.chip, &self.loaded);
        let last = queue.collect(chip);
        let (waited, last) = (waited?, last?);
        while let Some(allocation) = queue.pop_unused() {
            chip.free(&allocation);
        }
        if let Some(event) = last {
            self.failing.store(true, Relaxed);
            wind_down(chip)?;
            let hang = HangReport::of_run(chip, loaded);
            return Err(match self.subjects(queue).late(&event) {
                Some((subject, number)) => {
                    let cores = loaded.grid_cores(event.result, event.group);
                    let event = abi::Event { slot: event.slot & 0xFF, ..event };
                    hang.deadline(&subject, loaded.deadline, number, &event, cores)
                }
                None => hang.gave_up(&self.subjects(queue).cannot_finish(&hang)),
            });
        }
        if waited == Waited::Done {
            queue.confirm(until)?;
        }
        queue.flush(chip)?;
        if waited == Waited::Stalled && queue.posts == posts {
            let hang = HangReport::of_run(chip, loaded);
            return Err(hang.deadlock(&self.subjects(queue).cannot_finish(&hang)));
        }
        Ok(())
    }

    pub(super) fn subjects<'a>(&'a self, queue: &'a Queue) -> Subjects<'a> {
        Subjects { loaded: &self.loaded, queue }
    }

    /// Like [`try_wait`](Self::try_wait), with a report if the time runs out. `awaited` is the command
    /// to name in it; the default is the oldest.
    pub fn wait<T>(
        &self,
        timer: &Timer,
        awaited: Option<Handle>,
        goal: impl FnMut(&mut Queue) -> Result<Goal<T>>,
    ) -> Result<T> {
        self.try_wait(timer, goal)?.ok_or_else(|| {
            self.timed_out(timer, |queue| {
                let number = awaited.map(Handle::number).or(queue.open.keys().next().copied());
                self.subjects(queue).command(number)
            })
        })
    }

    pub fn timed_out(&self, timer: &Timer, subject: impl Fn(&Queue) -> String) -> Error {
        self.has_timed_out.store(true, Relaxed);
        let state = lock(&self.state);
        let title = format!("{} has not ended after {:?}", subject(&state.queue), timer.timeout);
        let help = format!(
            "the run goes on: wait again, give a longer {}, or drop the run to abort it",
            timer.name
        );
        let hang = HangReport::of_run(&self.chip, &self.loaded);
        let step = self.subjects(&state.queue).stuck_step(&hang);
        let mut report = hang.report(Code::Timeout, title, &help);
        report.notes.extend(step.map(|step| format!("the device is in {step}")));
        state.queue.threads.annotate(&self.chip, Error::Timeout(report))
    }

    /// Waits for the commands submitted so far and for threads, and calls `then` with the number of
    /// the last. The failure of a stream, a graph or a thread is an error, if no wait has reported it.
    pub fn wait_for_earlier<T>(
        &self,
        timer: &Timer,
        then: impl Fn(&mut Queue, u64) -> T,
    ) -> Result<T> {
        let mut last = None;
        self.wait(timer, None, |queue| {
            let last = *last.get_or_insert(queue.last);
            Ok(match queue.open_through(last) + queue.threads.awaited() {
                0 => {
                    queue.starts.report_through(last)?;
                    queue.threads.report()?;
                    Goal::Met(then(queue, last))
                }
                open => Goal::Needs(open),
            })
        })
    }

    pub fn stop(&self) -> Result<()> {
        self.chip.output.refuse_in_callback()?;
        lock(&self.state).closing = true;
        // First wait for the work that ends by itself, and then stop the other threads.
        let mut outcome = Ok(());
        for tell in [false, true] {
            let told = match tell && lock(&self.state).queue.threads.running().next().is_some() {
                true => self.send(true, |queue| {
                    queue.posts += 1;
                    queue.threads.stop(&self.chip)
                }),
                false => Ok(()),
            };
            match told.and_then(|()| self.wait_for_submitted()) {
                ended @ (Ok(()) | Err(Error::ScriptFailed { .. } | Error::Thread { .. })) => {
                    outcome = outcome.and(ended);
                }
                Err(error) => {
                    lock(&self.state).closing = false;
                    return Err(error);
                }
            }
        }
        let mut state = lock(&self.state);
        match &state.launch {
            Ok(_) => {}
            Err(Error::Stopped) => return Ok(()),
            Err(error) => return Err(error.clone()),
        }
        state.queue.push_exit();
        let timer =
            Timer::with_modelled(&self.chip, self.chip.timeout, self.loaded.deadline.max(GRACE.1));
        let waited =
            state.queue.flush(&self.chip).and_then(|()| self.chip.wait(Until::Returned, &timer));
        let subject = format!("`{}` cannot stop", self.loaded.launch.programs[0].0.name());
        let hang = || HangReport::of_launch(&self.chip);
        let stopped = waited.and_then(|waited| match waited {
            Waited::Done => Ok(()),
            Waited::Stalled => Err(hang().deadlock(&subject)),
            Waited::TimedOut => {
                let title = format!("{subject}: a kernel does not return");
                let setting = timer.expired_setting();
                let help = format!("look at what follows `run`, or raise {setting}");
                Err(Error::Deadline(hang().report(Code::Deadline, title, &help)))
            }
        });
        state.end(stopped.clone().err().unwrap_or(Error::Stopped));
        stopped.and(outcome)
    }

    /// Ends the run at once, and marks the tensors of its unfinished work.
    pub fn abort(&self) {
        if self.failing.load(Relaxed) && self.chip.output.in_callback() {
            return;
        }
        let mut state = lock(&self.state);
        if state.launch.is_ok() {
            abort(&self.chip, &state.queue);
            if let Some(mut words) = state.queue.unfinished_args() {
                words.extend(self.loaded.launch.possible_addresses());
                let reported = self.has_timed_out.load(Relaxed);
                lock(&self.chip.tensors).abort(words, reported, &*self.chip.device);
            }
            state.end(Error::Stopped);
        }
    }
}

impl PendingWork for ActiveRun {
    fn wait_for_submitted(&self) -> Result<()> {
        self.wait_for_earlier(&Timer::of_session(&self.chip), |_, _| ())
    }

    fn free_later(&self, allocation: Allocation) -> bool {
        let mut state = lock(&self.state);
        let later =
            state.launch.is_ok() && state.queue.open.len() + state.queue.threads.awaited() > 0;
        let last = state.queue.last;
        state.queue.dropped_tensors.extend(later.then_some((last, allocation)));
        later
    }
}

/// Gives kernels whose stop flags are set a moment to leave.
fn wind_down(chip: &Chip) -> Result<()> {
    chip.wait(Until::Returned, &Timer::with_modelled(chip, GRACE.0, GRACE.1)).map(drop)
}

fn abort(chip: &Chip, queue: &Queue) {
    if let Err(error) = queue.post_counters(chip, true).and_then(|()| wind_down(chip)) {
        tracing::debug!(%error, "a run failed while it was aborted");
    }
}
