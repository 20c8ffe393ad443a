//! Threads that share the jobs of a round.
//!
//! Rounds come every few microseconds, so helpers spin between them and sleep only when none has
//! come for a while. The caller always works too, and never waits for a helper to arrive.

use std::{
    hint, io, mem,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread::{self, Thread},
    time::{Duration, Instant},
};

use super::signals;
use crate::math::Unit;

/// Work that takes less than this is not worth another thread's cache misses.
const WORTH_SHARING: Duration = Duration::from_micros(8);
const SPIN: Duration = Duration::from_micros(300);

type Job<'a> = dyn Fn(usize, &mut Unit) + Sync + 'a;

#[derive(Default)]
struct Shared {
    job: Mutex<Option<&'static Job<'static>>>,
    next: AtomicUsize,
    end: AtomicUsize,
    /// Helpers that may be using the job.
    inside: AtomicUsize,
    asleep: AtomicBool,
}

impl Shared {
    fn has_work(&self) -> bool {
        self.next.load(SeqCst) < self.end.load(SeqCst)
    }

    fn work(&self, job: &Job<'_>, unit: &mut Unit) {
        let end = self.end.load(SeqCst);
        while let Some(index) = Some(self.next.fetch_add(1, SeqCst)).filter(|&index| index < end) {
            job(index, unit);
        }
    }

    fn help(&self, mut unit: Unit) {
        loop {
            let idle = Instant::now();
            while !self.has_work() {
                if idle.elapsed() < SPIN {
                    (0..16).for_each(|_| hint::spin_loop());
                    thread::yield_now();
                } else {
                    self.asleep.store(true, SeqCst);
                    thread::park();
                }
            }
            self.inside.fetch_add(1, SeqCst);
            let job = *self.job.lock().expect("the worker aborts on a panic");
            if let Some(job) = job {
                self.work(job, &mut unit);
            }
            self.inside.fetch_sub(1, SeqCst);
        }
    }
}

/// The threads that run kernels, each with its own tile maths. They last as long as the process.
pub struct Pool {
    shared: Arc<Shared>,
    helpers: Vec<Thread>,
    unit: Unit,
    /// The last call had enough work to share, so the next probably has too.
    busy: bool,
}

impl Pool {
    /// This thread and `threads - 1` more.
    pub fn new(threads: usize, unit: fn() -> Unit) -> io::Result<Self> {
        signals::catch_crashes()?;
        let shared = Arc::new(Shared::default());
        let spawn = |_| {
            let shared = Arc::clone(&shared);
            let help = move || signals::catch_crashes().map(|()| shared.help(unit()));
            thread::Builder::new().name("cores".into()).spawn(help).map(|t| t.thread().clone())
        };
        let helpers = (1..threads).map(spawn).collect::<io::Result<_>>()?;
        Ok(Self { shared, helpers, unit: unit(), busy: false })
    }

    /// Calls `job` once for each index below `count`, in any order, and returns when all are done.
    pub fn run(&mut self, count: usize, job: &Job<'_>) {
        if count < 2 || self.helpers.is_empty() {
            return (0..count).for_each(|index| job(index, &mut self.unit));
        }
        let start = Instant::now();
        let mut next = 0;
        while next < count && !self.busy {
            job(next, &mut self.unit);
            next += 1;
            self.busy = count - next > 1 && start.elapsed() > WORTH_SHARING;
        }
        if next < count {
            self.share(next, count, job);
        }
        self.busy = start.elapsed() > WORTH_SHARING;
    }

    fn share(&mut self, next: usize, end: usize, job: &Job<'_>) {
        let shared = &*self.shared;
        let offer = |job| *shared.job.lock().expect("the worker aborts on a panic") = job;
        shared.next.store(next, SeqCst);
        shared.end.store(end, SeqCst);
        // SAFETY: a helper counts itself inside before it looks at the job, and this function
        // withdraws the job and then waits until none is. The worker aborts rather than unwinds.
        offer(Some(unsafe { mem::transmute::<&Job<'_>, &'static Job<'static>>(job) }));
        if shared.asleep.swap(false, SeqCst) {
            self.helpers.iter().for_each(Thread::unpark);
        }
        shared.work(job, &mut self.unit);
        offer(None);
        let waiting = Instant::now();
        while shared.inside.load(SeqCst) != 0 {
            if waiting.elapsed() < SPIN { hint::spin_loop() } else { thread::yield_now() }
        }
    }
}
