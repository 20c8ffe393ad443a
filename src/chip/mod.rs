//! What a session, its tensors and its run share: the device, and who has what of it.

pub(crate) mod unfinished;

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashSet},
    fmt, mem, ptr,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak},
    time::Duration,
};

use komorebi_device::{
    Allocation, Arena, Capability, CoreGroup, Device, DeviceError, Limit, Print, Space, Stopwatch,
    ThreadSpec, Until, Waited,
};

use crate::{
    Elapsed, Error, Format, Kernel, Report, Result, Site, Target, console, debugging::CoreList,
    event, program::Runtime, run::Engine, trace::Tracer, unfinished::Tensors,
};

thread_local! {
    /// The machines whose print callbacks this thread is inside.
    static IN_CALLBACK_OF: RefCell<Vec<*const Machine>> = const { RefCell::new(Vec::new()) };
}

pub(crate) type PrintHandler = dyn Fn(usize, Kernel, &str) + Send + Sync;

/// Nothing that these locks guard is left half changed by a panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Machine {
    pub device: Box<dyn Device>,
    pub target: Target,
    /// For waits that the caller gives no timeout.
    pub timeout: Duration,
    pub timeout_scale: f64,
    /// The padding of tiles is poisoned.
    pub poison: bool,
    /// The cores whose prints are shown, unless all are.
    pub print_cores: Option<CoreList>,
    pub on_print: Option<Arc<PrintHandler>>,
    /// Each core's L1, all alike: buffers from the start, and the rest from the end.
    pub l1: Mutex<Arena>,
    /// The addresses in it that are tensors'.
    pub sharded: Mutex<BTreeSet<u32>>,
    pub tensors: Mutex<Tensors>,
    /// Tensors that a print callback dropped, which are freed when the launch ends.
    pub dropped_in_callback: Mutex<Vec<Allocation>>,
    pub warnings: Mutex<Warnings>,
    /// `Some` while a [`Claim`] exists, with the run once it has started.
    pub claim: Mutex<Option<Weak<Engine>>>,
    pub runtime: OnceLock<Runtime>,
    pub tracer: Tracer,
}

/// The warnings of a session, each once.
#[derive(Debug, Default)]
pub(crate) struct Warnings {
    pub reports: Vec<Report>,
    seen: HashSet<(String, Option<Site>)>,
}

impl Warnings {
    /// Keeps a warning, and says whether it is new. A check warns once for each line, and the
    /// compiler once for each line and text.
    fn add(&mut self, report: &Report) -> bool {
        let kind = if report.code == "compiler-warning" { &report.title } else { &report.code };
        let site = report.labels.first().and_then(|label| label.site.clone());
        let new = self.seen.insert((kind.clone(), site));
        self.reports.extend(new.then(|| report.clone()));
        new
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.target, self.device.describe().grid)
    }
}

impl Machine {
    /// Words a device's failure.
    pub fn lift<T>(&self, result: Result<T, DeviceError>) -> Result<T> {
        result.map_err(|error| Error::of_device(error, self.target))
    }

    /// Compiles kernels and threads, and runs nothing.
    pub fn compile(&self, groups: &[CoreGroup], threads: &[ThreadSpec]) -> Result<()> {
        let compiled = match threads {
            [] => Ok(()),
            _ => self.device.compile_threads(threads),
        };
        let compiled = compiled.and_then(|()| self.device.compile(groups));
        self.show_warnings();
        self.lift(compiled)
    }

    /// Compiles and starts kernels and threads.
    pub fn launch(&self, groups: &[CoreGroup], threads: &[ThreadSpec]) -> Result<()> {
        let launched = match threads {
            [] => self.device.launch(groups),
            _ => self.device.launch_with_threads(groups, threads),
        };
        self.show_warnings();
        self.lift(launched)?;
        #[cfg(feature = "metal")]
        self.lift(komorebi_metal::record::note(groups))?;
        #[cfg(feature = "cuda")]
        self.lift(komorebi_cuda::record(groups))?;
        Ok(())
    }

    /// A timeout in real time, after `KOMOREBI_TIMEOUT_SCALE`.
    pub fn scaled(&self, timeout: Duration) -> Duration {
        let scaled = Duration::try_from_secs_f64(timeout.as_secs_f64() * self.timeout_scale);
        scaled.unwrap_or(Duration::MAX)
    }

    /// `vectors`: the program uses them, and no model covers that.
    pub fn elapsed(&self, cycles: u64, vectors: bool) -> Elapsed {
        let modelled = self.device.describe().capabilities.contains(&Capability::ModelledTime);
        if modelled && vectors { Elapsed::UNKNOWN } else { Elapsed { cycles, modelled } }
    }

    fn run(&self) -> Option<Arc<Engine>> {
        lock(&self.claim).as_ref()?.upgrade()
    }

    /// Waits for the commands that have been submitted so far.
    pub fn settle(&self) -> Result<()> {
        self.refuse_in_callback()?;
        self.run().map_or(Ok(()), |run| run.settle())
    }

    /// The same before a tensor is read, which must not be one that a dropped run left unfinished.
    pub fn settle_to_read(&self, allocation: &Allocation) -> Result<()> {
        self.settle()?;
        if lock(&self.tensors).is_unfinished(allocation) { Err(Error::Unfinished) } else { Ok(()) }
    }

    /// The host has replaced so many whole pages of a tensor.
    pub fn rewritten(&self, allocation: &Allocation, pages: usize) {
        if pages == allocation.pages as usize {
            lock(&self.tensors).rewritten(allocation);
        }
    }

    /// Notes a new tensor that has memory.
    pub fn register(&self, allocation: Allocation, format: Format) {
        lock(&self.tensors).insert(allocation, format);
        self.device.note_format(&allocation, format);
    }

    /// Whether this thread is inside this machine's print callback. The wait that called that may
    /// hold the run's lock, and cannot go on until it returns.
    pub fn in_callback(&self) -> bool {
        // Thread-local values that hold tensors may be dropped after this one.
        let inside = |all: &RefCell<Vec<_>>| all.borrow().contains(&ptr::from_ref(self));
        self.on_print.is_some() && IN_CALLBACK_OF.try_with(inside).unwrap_or(false)
    }

    pub fn refuse_in_callback(&self) -> Result<()> {
        if self.in_callback() { Err(Error::InPrintCallback) } else { Ok(()) }
    }

    /// Takes bytes at the end of every core's L1.
    pub fn allocate_l1(&self, bytes: u64, what: &str) -> Result<u32> {
        let (needed, mut l1) = (bytes.next_multiple_of(64), lock(&self.l1));
        let address = l1.take_high(needed).map(|address| address as u32);
        if let Some(address) = address {
            self.device.l1_taken(address..address + needed as u32);
        }
        address.ok_or_else(|| Error::OutOfL1 { what: what.into(), needed, free: l1.largest_free() })
    }

    fn free_l1(&self, address: u64) {
        let mut l1 = lock(&self.l1);
        l1.give_back(address);
        self.device.l1_freed(address as u32);
    }

    /// Frees a tensor's memory, once the commands that have been submitted so far have ended.
    pub fn retire(&self, allocation: Allocation) {
        if self.in_callback() {
            lock(&self.dropped_in_callback).push(allocation);
        } else if !self.run().is_some_and(|run| run.free_later(allocation)) {
            self.free(&allocation);
        }
    }

    pub fn free(&self, allocation: &Allocation) {
        lock(&self.tensors).remove(allocation);
        match allocation.space {
            Space::Dram => self.device.free(allocation),
            Space::L1 => {
                lock(&self.sharded).remove(&allocation.address);
                self.free_l1(allocation.address.into());
            }
        }
    }

    /// Lets kernels run for at most `slice` of a timer, and hands on what they print.
    pub fn wait(&self, until: Until, timer: &Timer, slice: Duration) -> Result<Waited> {
        let waited =
            self.device.wait(until, Limit { wall: timer.left().min(slice), cycle: timer.cycle });
        let shown = |core| self.print_cores.as_ref().is_none_or(|cores| cores.contains(core));
        for print in self.device.take_prints().iter().filter(|print| shown(print.core as usize)) {
            self.show_print(print);
        }
        self.show_warnings();
        self.lift(waited)
    }

    fn show_print(&self, Print { core, kernel, text }: &Print) {
        /// Leaves the callback even if it panics.
        struct Inside;
        impl Drop for Inside {
            fn drop(&mut self) {
                let _ = IN_CALLBACK_OF.try_with(|all| all.borrow_mut().pop());
            }
        }

        let Some(callback) = &self.on_print else {
            return console::print_line(format_args!("[core {core} {kernel}] {text}"));
        };
        let _inside = IN_CALLBACK_OF.try_with(|all| all.borrow_mut().push(self)).map(|()| Inside);
        callback(*core as usize, *kernel, text);
    }

    fn show_warnings(&self) {
        for warning in self.device.take_warnings() {
            if lock(&self.warnings).add(&warning) {
                console::eprint_line(warning);
            }
        }
    }

    /// Waits until a condition holds, the machine stalls or the timer has run out.
    pub fn wait_out(&self, until: Until, timer: &Timer) -> Result<Waited> {
        loop {
            let waited = self.wait(until, timer, Timer::SLICE)?;
            if waited != Waited::TimedOut || timer.expired(self) {
                return Ok(waited);
            }
        }
    }
}

/// A host timeout, which runs out on the wall's clock or the modelled one, whichever is first.
/// Time for which the process is stopped does not count.
#[derive(Debug)]
pub(crate) struct Timer {
    pub timeout: Duration,
    /// The setting or the argument that the timeout comes from, for reports.
    pub name: &'static str,
    watch: Stopwatch,
    wall: Duration,
    cycle: u64,
}

impl Timer {
    /// How long a wait goes on before prints are shown and other threads' events looked at.
    pub const SLICE: Duration = Duration::from_millis(50);
    const SESSION: &str = "`SessionBuilder::timeout`";

    pub fn new(machine: &Machine, timeout: Duration) -> Self {
        Self::split(machine, timeout, timeout)
    }

    /// With the session's timeout.
    pub fn of_session(machine: &Machine) -> Self {
        Self { name: Self::SESSION, ..Self::new(machine, machine.timeout) }
    }

    /// With a modelled limit of its own.
    pub fn split(machine: &Machine, timeout: Duration, modelled: Duration) -> Self {
        let cycle = machine
            .device
            .clock()
            .map_or(u64::MAX, |now| now.saturating_add(event::cycles(modelled)));
        let wall = machine.scaled(timeout);
        Self { timeout, name: "`timeout`", watch: Stopwatch::start(), wall, cycle }
    }

    pub fn left(&self) -> Duration {
        self.wall.saturating_sub(self.watch.elapsed())
    }

    /// The setting that ran out, for a [`split`](Self::split) timer with the session's timeout whose
    /// modelled limit comes from `modelled`.
    pub fn setting(&self, modelled: &'static str) -> &'static str {
        if self.left().is_zero() { Self::SESSION } else { modelled }
    }

    pub fn expired(&self, machine: &Machine) -> bool {
        self.left().is_zero() || machine.device.clock().is_some_and(|now| now >= self.cycle)
    }
}

/// The right to launch on a machine, with the L1 that the launch uses. Dropping it ends the launch.
#[derive(Debug)]
pub(crate) struct Claim {
    machine: Arc<Machine>,
    l1: Vec<u64>,
    /// Tensors that were dropped while commands might still use them.
    pub orphans: Vec<Allocation>,
}

impl Claim {
    pub fn new(machine: &Arc<Machine>) -> Result<Self> {
        machine.refuse_in_callback()?;
        let mut claim = lock(&machine.claim);
        if claim.is_some() {
            return Err(Error::Busy);
        }
        *claim = Some(Weak::new());
        Ok(Self { machine: Arc::clone(machine), l1: Vec::new(), orphans: Vec::new() })
    }

    pub fn take_l1(&mut self, bytes: u64, what: &str) -> Result<u32> {
        let address = self.machine.allocate_l1(bytes, what)?;
        self.l1.push(address.into());
        Ok(address)
    }

    /// Keeps the start of L1 for buffers. `needed` gets the free bytes, and says how many it takes.
    pub fn take_buffers(&mut self, needed: impl FnOnce(u64) -> Result<u64>) -> Result<()> {
        let mut l1 = lock(&self.machine.l1);
        let bytes = needed(l1.free_at_start())?;
        self.l1.extend((bytes > 0).then(|| l1.take_low(bytes)).flatten());
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Err(error) = self.machine.device.finish() {
            tracing::warn!(%error, "the launch did not end cleanly");
        }
        self.machine.tracer.end(&*self.machine.device);
        self.orphans.append(&mut lock(&self.machine.dropped_in_callback));
        self.orphans.iter().for_each(|allocation| self.machine.free(allocation));
        for start in mem::take(&mut self.l1) {
            self.machine.free_l1(start);
        }
        *lock(&self.machine.claim) = None;
    }
}
