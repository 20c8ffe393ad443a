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

use komorebi_device::{Allocation, Code, Until, Waited};

use super::{
    Load, Plan, Scene,
    queue::Queue,
    threads::{self, Threads},
};
use crate::{
    Command, Error, Handle, Result, abi,
    machine::{Claim, Machine, Timer, lock},
};

/// How long stopped kernels get to leave their loops: on the wall's clock, and on a modelled one.
const GRACE: (Duration, Duration) = (Duration::from_millis(400), Duration::from_micros(200));

/// What a waiter makes of the queue.
pub(super) enum Goal<T> {
    Met(T),
    /// At least this many events must come first.
    Needs(usize),
}

#[derive(Debug)]
pub(crate) struct Engine {
    pub(super) id: u64,
    pub(super) machine: Arc<Machine>,
    pub(super) plan: Plan,
    state: Mutex<State>,
    changed: Condvar,
    /// The run has failed, and its kernels are leaving while the state is locked.
    failing: AtomicBool,
    /// A wait has ended with `Error::Timeout`.
    pub(super) has_timed_out: AtomicBool,
}

#[derive(Debug)]
struct State {
    queue: Queue,
    /// The launch, or why it is over.
    claim: Result<Claim>,
    driving: bool,
    followers: usize,
    /// `stop` has begun, so no more commands are taken.
    closing: bool,
}

impl State {
    fn end(&mut self, why: Error) -> Error {
        if let Ok(claim) = &mut self.claim {
            claim.orphans.extend(self.queue.retired.drain(..).map(|(_, allocation)| allocation));
            self.claim = Err(why.clone());
        }
        why
    }
}

impl Engine {
    pub(super) fn start(machine: &Arc<Machine>, load: &Load) -> Result<Arc<Self>> {
        static RUNS: AtomicU64 = AtomicU64::new(0);
        let (plan, claim) = load.prepare(machine)?;
        if !plan.threads.is_empty() {
            lock(&machine.tensors).reuse(plan.words(machine))?;
        }
        plan.sources().launch(machine)?;
        let id = RUNS.fetch_add(1, Relaxed);
        machine.tracer.identify(id);
        let vectors = plan.programs.iter().map(|(program, _)| program.uses_vectors()).collect();
        let mut queue = Queue::new(id, machine, plan.mailbox, vectors);

        // A loop before `run()` is held to the deadline too, on a target that can tell.
        let timer =
            Timer::split(machine, machine.timeout, plan.deadline.max(Duration::from_millis(1)));
        let waited = machine.wait_out(queue.progress(0), &timer)?;
        let subject = format!("`{}` cannot start", plan.programs[0].0.name());
        if waited != Waited::Done || queue.collect(machine)?.is_some() {
            let scene = Scene::of_run(machine, &plan);
            let error = match waited {
                Waited::Done => {
                    wind_down(machine).map(|()| Scene::of_run(machine, &plan).gave_up(&subject))?
                }
                Waited::Stalled => scene.deadlock(&subject),
                Waited::TimedOut => {
                    let title = format!("{subject}: not every kernel has reached its `run` loop");
                    let help = format!(
                        "look for a loop that never ends before `run`, or raise {}",
                        timer.setting("`Load::deadline`")
                    );
                    Error::Deadline(scene.report(Code::Deadline, title, &help))
                }
            };
            abort(machine, &queue);
            return Err(error);
        }
        queue.threads = Threads::start(machine, &plan.threads)?;
        let state = State { queue, claim: Ok(claim), driving: false, followers: 0, closing: false };
        let machine = Arc::clone(machine);
        let (state, changed, failing) = (Mutex::new(state), Condvar::new(), false.into());
        let has_timed_out = false.into();
        let engine = Arc::new(Self { id, machine, plan, state, changed, failing, has_timed_out });
        *lock(&engine.machine.claim) = Some(Arc::downgrade(&engine));
        Ok(engine)
    }

    /// Checks all the commands, and only then queues them.
    pub(super) fn submit(&self, commands: &[Command]) -> Result<Vec<Handle>> {
        let encode = |command| self.plan.encode(command, &self.machine, self.id);
        let encoded = commands.iter().map(encode).collect::<Result<Vec<_>>>()?;
        self.send(false, |queue| {
            self.admit(queue, encoded.iter().flat_map(|command| command.request.command.args()))?;
            Ok(encoded.into_iter().map(|command| queue.push(command)).collect())
        })
    }

    /// Refuses work whose words, or the programs' own, name a tensor that it must not be given.
    pub(super) fn admit(&self, queue: &Queue, words: impl Iterator<Item = u32>) -> Result<()> {
        let of_programs = (queue.last == 0).then(|| self.plan.words(&self.machine));
        lock(&self.machine.tensors).reuse(words.chain(of_programs.into_iter().flatten()))
    }

    /// Changes the queue of a run that is going on, and tells the dispatcher.
    pub(super) fn send<T>(
        &self,
        while_closing: bool,
        change: impl FnOnce(&mut Queue) -> Result<T>,
    ) -> Result<T> {
        self.machine.refuse_in_callback()?;
        let mut state = lock(&self.state);
        state.claim.as_ref().map_err(Error::clone)?;
        if state.closing && !while_closing {
            return Err(Error::Stopped);
        }
        let answer = change(&mut state.queue)?;
        state.queue.flush(&self.machine).map_err(|error| state.end(error))?;
        Ok(answer)
    }

    pub(super) fn timer(&self, timeout: Duration) -> Timer {
        Timer::new(&self.machine, timeout)
    }

    /// A modelled machine gets the same step each time, however busy the host is.
    pub(super) fn poll_timer(&self) -> Timer {
        let wall = self.machine.device.clock().map_or(Duration::ZERO, |_| Timer::SLICE);
        Timer::split(&self.machine, wall, Duration::from_micros(10))
    }

    /// Lets the machine run until a goal is met. `None`: the timer ran out first.
    pub(super) fn pursue<T>(
        &self,
        timer: &Timer,
        mut goal: impl FnMut(&mut Queue) -> Result<Goal<T>>,
    ) -> Result<Option<T>> {
        self.machine.refuse_in_callback()?;
        let mut state = lock(&self.state);
        let mut tried = false;
        loop {
            let needed = match goal(&mut state.queue)? {
                Goal::Met(answer) => return Ok(Some(answer)),
                Goal::Needs(events) => events,
            };
            state.claim.as_ref().map_err(Error::clone)?;
            if tried && timer.expired(&self.machine) {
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
        /// Steps down even if a print handler panics.
        struct Driver<'a>(&'a Engine);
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
        // Collecting at a slice's end would send the backlog at a time that depends on the host's speed.
        let waited = loop {
            let waited = self.machine.wait(until, timer, Timer::SLICE);
            let sliced = matches!(waited, Ok(Waited::TimedOut)) && !timer.expired(&self.machine);
            // Once another thread has ended the run, the device's launch may be that of the next.
            let recalled = |state: &State| state.followers > 0 || state.claim.is_err();
            if !sliced || recalled(&lock(&self.state)) {
                break waited;
            }
        };
        drop(driver);

        let mut state = lock(&self.state);
        state.driving = false;
        if state.claim.is_ok()
            && let Err(error) = self.absorb(&mut state.queue, until, waited, posts)
        {
            let error = state.queue.threads.annotate(&self.machine, error);
            state.end(error);
        }
        if state.followers > 0 {
            self.changed.notify_all();
        }
        state
    }

    /// Takes in what a wait brought. An error ends the run. `posts` is as it was before the wait.
    fn absorb(
        &self,
        queue: &mut Queue,
        until: Until,
        waited: Result<Waited>,
        posts: u64,
    ) -> Result<()> {
        let (machine, plan) = (&self.machine, &self.plan);
        let last = queue.collect(machine);
        let (waited, last) = (waited?, last?);
        while let Some(allocation) = queue.pop_unused() {
            machine.free(&allocation);
        }
        if let Some(event) = last {
            self.failing.store(true, Relaxed);
            wind_down(machine)?;
            let scene = Scene::of_run(machine, plan);
            return Err(match self.late(queue, &event) {
                Some((subject, number)) => {
                    let cores = plan.grid_cores(event.result, event.group);
                    let event = abi::Event { slot: event.slot & 0xFF, ..event };
                    scene.deadline(&subject, plan.deadline, number, &event, cores)
                }
                None => scene.gave_up(&self.culprit(queue, &scene)),
            });
        }
        if waited == Waited::Done {
            queue.confirm(until)?;
        }
        queue.flush(machine)?;
        if waited == Waited::Stalled && queue.posts == posts {
            let scene = Scene::of_run(machine, plan);
            return Err(scene.deadlock(&self.culprit(queue, &scene)));
        }
        Ok(())
    }

    /// If an event says that a command is late: whose it is, and its number there.
    fn late(&self, queue: &Queue, event: &abi::Event) -> Option<(String, u64)> {
        if event.kind != abi::EVENT_TIMEOUT {
            return None;
        }
        let handler = self.plan.handler_name(event.result);
        if let Some(index) = (event.slot >> 8 & 0xFF).checked_sub(abi::OWNER_THREAD) {
            let subject = format!("{handler} from {}", threads::name(index + 1));
            return Some((subject, (event.slot >> 16).into()));
        }
        let number = queue.number(event.req);
        let subject = self.subject(queue, Some(number));
        let within = queue.open.get(&number)?.is_start();
        Some((if within { format!("{handler} in {subject}") } else { subject }, number))
    }

    /// "command 3 (`sum_tiles`)".
    fn subject(&self, queue: &Queue, number: Option<u64>) -> String {
        match number.and_then(|number| queue.open.get_key_value(&number)) {
            Some((&number, open)) if open.is_start() => {
                format!("command {number} ({})", queue.starts.what(number))
            }
            Some((number, open)) => {
                format!("command {number} ({})", self.plan.handler_name(open.hdr))
            }
            None => match queue.threads.running().next() {
                Some(thread) => threads::name(thread.cluster),
                None => format!("`{}`", self.plan.programs[0].0.name()),
            },
        }
    }

    /// Says that the oldest open command on the scene's most telling core cannot finish.
    fn culprit(&self, queue: &Queue, scene: &Scene) -> String {
        let on_core = |core| {
            let mut open = queue.open.iter();
            open.find(|(_, open)| self.plan.grid_cores(open.hdr, open.group).contains(&core))
        };
        let start = || queue.open.iter().find(|(_, open)| open.is_start());
        let open = scene.first_core().and_then(on_core).or_else(start);
        let open = open.or(queue.open.first_key_value());
        format!("{} cannot finish", self.subject(queue, open.map(|(&number, _)| number)))
    }

    /// Like [`pursue`](Self::pursue), with a report if the time runs out. `awaited` is the command
    /// to name in it; the default is the oldest.
    pub(super) fn wait<T>(
        &self,
        timer: &Timer,
        awaited: Option<Handle>,
        goal: impl FnMut(&mut Queue) -> Result<Goal<T>>,
    ) -> Result<T> {
        self.pursue(timer, goal)?.ok_or_else(|| {
            self.timed_out(timer, |queue| {
                let number = awaited.map(Handle::number).or(queue.open.keys().next().copied());
                self.subject(queue, number)
            })
        })
    }

    pub(super) fn timed_out(&self, timer: &Timer, subject: impl Fn(&Queue) -> String) -> Error {
        self.has_timed_out.store(true, Relaxed);
        let state = lock(&self.state);
        let title = format!("{} has not ended after {:?}", subject(&state.queue), timer.timeout);
        let help = format!(
            "the run goes on: wait again, give a longer {}, or drop the run to abort it",
            timer.name
        );
        let report = Scene::of_run(&self.machine, &self.plan).report(Code::Timeout, title, &help);
        state.queue.threads.annotate(&self.machine, Error::Timeout(report))
    }

    /// Waits for the commands submitted so far and for threads, and calls `then` with the number of
    /// the last. The failure of a stream, a graph or a thread is an error, if no wait has reported it.
    pub(super) fn wait_for_earlier<T>(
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

    /// What a tensor does before it is read or written.
    pub fn settle(&self) -> Result<()> {
        self.wait_for_earlier(&Timer::of_session(&self.machine), |_, _| ())
    }

    /// Takes a dropped tensor, if commands that may use it are open.
    pub fn free_later(&self, allocation: Allocation) -> bool {
        let mut state = lock(&self.state);
        let later =
            state.claim.is_ok() && state.queue.open.len() + state.queue.threads.awaited() > 0;
        let last = state.queue.last;
        state.queue.retired.extend(later.then_some((last, allocation)));
        later
    }

    pub(super) fn stop(&self) -> Result<()> {
        self.machine.refuse_in_callback()?;
        lock(&self.state).closing = true;
        // First what ends by itself, and then the threads that must be told.
        let mut settled = Ok(());
        for tell in [false, true] {
            let told = match tell && lock(&self.state).queue.threads.running().next().is_some() {
                true => self.send(true, |queue| {
                    queue.posts += 1;
                    queue.threads.stop(&self.machine)
                }),
                false => Ok(()),
            };
            match told.and_then(|()| self.settle()) {
                ended @ (Ok(()) | Err(Error::ScriptFailed { .. } | Error::Thread { .. })) => {
                    settled = settled.and(ended);
                }
                Err(error) => {
                    lock(&self.state).closing = false;
                    return Err(error);
                }
            }
        }
        let mut state = lock(&self.state);
        match &state.claim {
            Ok(_) => {}
            Err(Error::Stopped) => return Ok(()),
            Err(error) => return Err(error.clone()),
        }
        state.queue.push_exit();
        let timer =
            Timer::split(&self.machine, self.machine.timeout, self.plan.deadline.max(GRACE.1));
        let waited = state
            .queue
            .flush(&self.machine)
            .and_then(|()| self.machine.wait_out(Until::Returned, &timer));
        let subject = format!("`{}` cannot stop", self.plan.programs[0].0.name());
        let scene = || Scene::of_launch(&self.machine);
        let stopped = waited.and_then(|waited| match waited {
            Waited::Done => Ok(()),
            Waited::Stalled => Err(scene().deadlock(&subject)),
            Waited::TimedOut => {
                let title = format!("{subject}: a kernel does not return");
                let setting = timer.setting("`Load::deadline`");
                let help = format!("look at what follows `run`, or raise {setting}");
                Err(Error::Deadline(scene().report(Code::Deadline, title, &help)))
            }
        });
        state.end(stopped.clone().err().unwrap_or(Error::Stopped));
        stopped.and(settled)
    }

    /// Ends the run at once, and marks the tensors of its unfinished work.
    pub(super) fn abort(&self) {
        if self.failing.load(Relaxed) && self.machine.in_callback() {
            return;
        }
        let mut state = lock(&self.state);
        if state.claim.is_ok() {
            abort(&self.machine, &state.queue);
            if let Some(mut words) = state.queue.unfinished_words() {
                words.extend(self.plan.words(&self.machine));
                let reported = self.has_timed_out.load(Relaxed);
                lock(&self.machine.tensors).abort(words, reported, &*self.machine.device);
            }
            state.end(Error::Stopped);
        }
    }
}

/// Gives kernels whose stop flags are set a moment to leave.
fn wind_down(machine: &Machine) -> Result<()> {
    machine.wait_out(Until::Returned, &Timer::split(machine, GRACE.0, GRACE.1)).map(drop)
}

fn abort(machine: &Machine, queue: &Queue) {
    if let Err(error) = queue.post_counters(machine, true).and_then(|()| wind_down(machine)) {
        tracing::debug!(%error, "a run failed while it was aborted");
    }
}
