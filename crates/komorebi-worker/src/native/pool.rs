//! The host threads that share the jobs of a round.
//!
//! Rounds come every few microseconds, so the extra threads spin between them, and sleep only when
//! none has come for a while. The calling thread works too, and never waits for another to arrive.
//!
//! Each job has a home thread, whose caches hold its state from the round before. A thread takes its
//! own jobs first, and then steals from the back of the others' queues.

use std::{
    collections::VecDeque,
    hint, io, iter, mem,
    ops::Range,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use super::{
    batches::{Batches, Length, WORTH_MOVING},
    os,
};
use crate::math::Unit;

/// The extra threads hold back for this long from a batch that may be short. One of so many jobs is
/// sure to be long.
const HOLD_BACK: Duration = Duration::from_micros(4);
const MANY_JOBS: usize = 16;
const SPIN: Duration = Duration::from_micros(300);

type Job<'a> = dyn Fn(usize, &mut Unit) + Sync + 'a;

/// One thread's jobs that nobody has begun, on a cache line of their own.
#[derive(Default)]
#[repr(align(128))]
struct Home(Mutex<VecDeque<usize>>);

impl Home {
    fn jobs(&self) -> MutexGuard<'_, VecDeque<usize>> {
        self.0.lock().expect("the worker aborts on a panic")
    }
}

#[derive(Default)]
struct Shared {
    job: Mutex<Option<&'static Job<'static>>>,
    homes: Vec<Home>,
    /// How many jobs have been offered to the extra threads.
    offers: AtomicUsize,
    /// Extra threads that may be using the job.
    inside: AtomicUsize,
    /// The last offer may be short.
    unsure: AtomicBool,
    asleep: AtomicBool,
}

impl Shared {
    /// Returns how many jobs it did.
    fn work(&self, thread: usize, job: &Job<'_>, unit: &mut Unit) -> u32 {
        let own = iter::from_fn(|| self.homes[thread].jobs().pop_front());
        let others = self.homes[thread + 1..].iter().chain(&self.homes[..thread]);
        let stolen = others.flat_map(|other| iter::from_fn(|| other.jobs().pop_back()));
        own.chain(stolen).fold(0, |done, index| {
            job(index, unit);
            done + 1
        })
    }

    fn help(&self, thread: usize, mut unit: Unit) {
        let mut seen = 0;
        loop {
            let idle = Instant::now();
            while self.offers.load(SeqCst) == seen {
                if idle.elapsed() < SPIN {
                    (0..16).for_each(|_| hint::spin_loop());
                    thread::yield_now();
                } else {
                    self.asleep.store(true, SeqCst);
                    thread::park();
                }
            }
            seen = self.offers.load(SeqCst);
            if self.unsure.load(SeqCst) {
                let offered = Instant::now();
                while offered.elapsed() < HOLD_BACK {
                    hint::spin_loop();
                }
                if self.offers.load(SeqCst) != seen {
                    thread::yield_now();
                    continue;
                }
            }
            self.inside.fetch_add(1, SeqCst);
            let job = *self.job.lock().expect("the worker aborts on a panic");
            if let Some(job) = job {
                self.work(thread, job, &mut unit);
            }
            self.inside.fetch_sub(1, SeqCst);
        }
    }
}

/// The threads that run kernels, each with its own scratch for tile maths. They
/// last as long as the process.
pub struct ThreadPool {
    shared: Arc<Shared>,
    extra: Vec<JoinHandle<io::Result<()>>>,
    placement: os::Placement,
    unit: Unit,
}

impl ThreadPool {
    /// This thread and up to `threads - 1` more. The jobs of any that the system refuses go to the
    /// others.
    pub fn new(threads: usize) -> io::Result<Self> {
        os::catch_crashes()?;
        let homes = (0..threads).map(|_| Home::default()).collect();
        let shared = Arc::new(Shared { homes, ..Shared::default() });
        let spawn = |thread| {
            let shared = Arc::clone(&shared);
            let help = move || os::catch_crashes().map(|()| shared.help(thread, Unit::new()));
            thread::Builder::new().name("cores".into()).spawn(help)
        };
        let extra = (1..threads).map_while(|thread| spawn(thread).ok()).collect();
        Ok(Self { shared, extra, placement: os::Placement::new(), unit: Unit::new() })
    }

    /// Calls `job` once for each index below `count`, in any order, and returns when all are done.
    pub fn run(&mut self, count: usize, job: &Job<'_>) {
        self.share(0..count, false, |index| index, job);
    }

    /// Like `run`, but jobs with the same `key` go to the same thread in every call, if it is free.
    pub fn run_with_affinity(
        &mut self,
        count: usize,
        kind: &mut Batches,
        key: impl Fn(usize) -> usize,
        job: &Job<'_>,
    ) {
        let guess = kind.next((0..count).map(&key));
        if count < 2 || self.extra.is_empty() {
            return (0..count).for_each(|index| job(index, &mut self.unit));
        } else if count >= MANY_JOBS {
            self.share(0..count, true, key, job);
            return;
        }
        let (start, mut next, mut work) = (Instant::now(), 0, Duration::ZERO);
        while *guess == Length::Short && next < count && work < WORTH_MOVING {
            job(next, &mut self.unit);
            (next, work) = (next + 1, start.elapsed());
        }
        if next < count {
            let (done, end) = self.share(next..count, *guess != Length::Unsure, key, job);
            work = (end - start) * count as u32 / (next as u32 + done).max(1);
        }
        guess.learn(work);
    }

    /// Returns how many of the jobs this thread did, and when it had done them.
    fn share(
        &mut self,
        jobs: Range<usize>,
        at_once: bool,
        key: impl Fn(usize) -> usize,
        job: &Job<'_>,
    ) -> (u32, Instant) {
        let count = jobs.len();
        if count < 2 || self.extra.is_empty() {
            jobs.for_each(|index| job(index, &mut self.unit));
            return (count as u32, Instant::now());
        }
        self.placement.keep_apart(&self.extra);
        let shared = &*self.shared;
        let mut homes = Vec::from_iter(shared.homes.iter().map(Home::jobs));
        jobs.for_each(|index| homes[key(index) % shared.homes.len()].push_back(index));
        drop(homes);
        shared.unsure.store(count < MANY_JOBS && !at_once, SeqCst);
        let offer = |job| *shared.job.lock().expect("the worker aborts on a panic") = job;
        // SAFETY: a thread counts itself as inside before it looks at the job, and this function
        // withdraws the job and then waits until none is. The worker aborts rather than unwinds.
        offer(Some(unsafe { mem::transmute::<&Job<'_>, &'static Job<'static>>(job) }));
        shared.offers.fetch_add(1, SeqCst);
        if shared.asleep.swap(false, SeqCst) {
            self.extra.iter().for_each(|extra| extra.thread().unpark());
        }
        let done = shared.work(0, job, &mut self.unit);
        offer(None);
        let waiting = Instant::now();
        while shared.inside.load(SeqCst) != 0 {
            if waiting.elapsed() < SPIN { hint::spin_loop() } else { thread::yield_now() }
        }
        (done, waiting)
    }
}
