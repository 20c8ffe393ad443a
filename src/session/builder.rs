//! A session's settings, from its builder or the environment, and opening it.

use std::{
    env, fmt,
    path::PathBuf,
    str::FromStr,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use komorebi_device::Arena;
use komorebi_emulator::Options;

use crate::{
    Arithmetic, Error, Grid, Kernel, Result, Session, Target,
    debugging::{self, CoreList},
    machine::{Machine, PrintHandler},
    trace::{self, Tracer},
};

/// A list of cores may be endless, as `4..` is. No grid has nearly so many.
const MOST_LISTED: usize = 1 << 16;

/// Settings for a [`Session`]. What is not set here comes from the environment variable that each
/// method names.
///
/// ```
/// use komorebi::{Arithmetic, Grid, Session, Target};
///
/// let session = Session::builder()
///     .target(Target::Emulator)
///     .grid(Grid::new(4, 2))
///     .arithmetic(Arithmetic::Exact)
///     .on_print(|core, kernel, line| eprintln!("{kernel} {core}: {line}"))
///     .open()?;
/// assert_eq!(session.cores(), 8);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct SessionBuilder {
    target: Option<Target>,
    options: Options,
    timeout: Option<Duration>,
    on_print: Option<Arc<PrintHandler>>,
    print_cores: Option<CoreList>,
    arithmetic: Option<Arithmetic>,
    poison: Option<bool>,
    allowed: Vec<String>,
    trace: trace::Settings,
    only_to_compile: bool,
}

impl fmt::Debug for SessionBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("SessionBuilder");
        fields.field("target", &self.target).field("options", &self.options).finish_non_exhaustive()
    }
}

/// What was set, or else the variable's value if it has one.
fn or_variable<T: FromStr>(set: Option<T>, name: &str, expected: &str) -> Result<Option<T>> {
    let text = env::var_os(name).map(|text| text.to_string_lossy().trim().to_owned());
    match text.filter(|text| set.is_none() && !text.is_empty()) {
        Some(text) => text.parse().map(Some).map_err(|_| Error::setting(name, text, expected)),
        None => Ok(set),
    }
}

/// The same for a variable that is 0 or 1.
fn or_switch(set: Option<bool>, name: &str) -> Result<Option<bool>> {
    let expected = "give 0 or 1";
    match or_variable(set.map(u8::from), name, expected)? {
        Some(other @ 2..) => Err(Error::setting(name, other, expected)),
        value => Ok(value.map(|value| value == 1)),
    }
}

impl SessionBuilder {
    /// What runs the kernels (`KOMOREBI_TARGET`). The default is the emulator.
    pub fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    /// The workers' rectangle (`KOMOREBI_GRID`, such as `6x2`). The emulator's default is 12 x 10.
    pub fn grid(mut self, grid: Grid) -> Self {
        self.options.grid = Some(grid);
        self
    }

    /// The emulator's threads (`KOMOREBI_THREADS`). The default is one for each CPU. Results and
    /// modelled times do not depend on it.
    pub fn threads(mut self, threads: usize) -> Self {
        self.options.threads = Some(threads);
        self
    }

    /// Gives the emulator less DRAM than a card, or than the host has memory.
    pub fn dram_bytes(mut self, bytes: u64) -> Self {
        self.options.dram_bytes = Some(bytes);
        self
    }

    /// The timeout of waits that take none: each kernel's compile, a load, a call, a stop, and
    /// reading or writing a tensor during a run. The default is 60 s. `KOMOREBI_TIMEOUT_SCALE`
    /// multiplies every host timeout.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Gets each line that a kernel prints, with its core, in place of standard output. It is called
    /// from within a wait, so using the session's run or its tensors there gives
    /// [`Error::InPrintCallback`].
    pub fn on_print(self, handler: impl Fn(usize, Kernel, &str) + Send + Sync + 'static) -> Self {
        Self { on_print: Some(Arc::new(handler)), ..self }
    }

    /// Shows what these cores print, and drops the rest (`KOMOREBI_PRINT_CORES`, such as `0-3,7`).
    pub fn print_cores(self, cores: impl IntoIterator<Item = usize>) -> Self {
        let cores = CoreList(cores.into_iter().take(MOST_LISTED).map(|core| core..=core).collect());
        Self { print_cores: Some(cores), ..self }
    }

    /// The emulator's arithmetic (`KOMOREBI_ARITHMETIC`). The default is fast.
    pub fn arithmetic(self, arithmetic: Arithmetic) -> Self {
        Self { arithmetic: Some(arithmetic), ..self }
    }

    /// Makes the emulator stall kernels and delay transfers as a card might, so that races show
    /// (`KOMOREBI_SEED`). A seed replays exactly. Modelled times then include the delays.
    pub fn schedule_seed(mut self, seed: u64) -> Self {
        self.options.seed = Some(seed);
        self
    }

    /// The emulator fills fresh buffers with large numbers of both signs, since a card does not zero
    /// them, so that a kernel which uses them gives a wrong answer. `true` does the same to the padding
    /// of tensors, and `false` switches poison off (`KOMOREBI_POISON`, 1 or 0).
    pub fn poison(self, poison: bool) -> Self {
        Self { poison: Some(poison), ..self }
    }

    /// Switches off the emulator's check with this code, as well as those in `KOMOREBI_ALLOW`, which
    /// has commas between them. [`open`](Self::open) refuses a code that is not a check's; `all`
    /// stands for every one.
    pub fn allow(mut self, code: impl Into<String>) -> Self {
        self.allowed.push(code.into());
        self
    }

    /// Makes each load or launch on the emulator wait for gdb, which then sees this core's kernels
    /// (`KOMOREBI_GDB`). The command to run goes to standard error. The host's timeouts are off.
    pub fn gdb(mut self, core: usize) -> Self {
        self.options.gdb = Some(core);
        self
    }

    /// Makes the emulator record a [trace](crate::trace), which [`Session::trace`] gives.
    pub fn trace(mut self, trace: bool) -> Self {
        self.trace.on = trace;
        self
    }

    /// Records a trace, and when the session closes writes it to this file and its profile to
    /// standard error (`KOMOREBI_TRACE`).
    pub fn trace_to(mut self, file: impl Into<PathBuf>) -> Self {
        self.trace.file = Some(file.into());
        self
    }

    /// The most events that a trace keeps, from 1 to 4,000,000 (`KOMOREBI_TRACE_CAP`). The default
    /// is 250,000.
    pub fn trace_cap(mut self, events: usize) -> Self {
        self.trace.cap = Some(events);
        self
    }

    /// Adds the settings for finding bugs, which only the emulator has.
    fn with_debugging(&self, mut options: Options, target: Target) -> Result<Options> {
        let arithmetic =
            or_variable(self.arithmetic, "KOMOREBI_ARITHMETIC", "give `fast` or `exact`")?;
        options.exact = arithmetic == Some(Arithmetic::Exact);
        options.seed = or_variable(options.seed, "KOMOREBI_SEED", "give a whole number")?;
        let poison = or_switch(self.poison, "KOMOREBI_POISON")?;
        (options.poison_buffers, options.poison_dram) =
            (poison != Some(false), poison == Some(true));
        let listed: String = or_variable(None, "KOMOREBI_ALLOW", "")?.unwrap_or_default();
        let listed = listed.split(',').map(str::trim).filter(|code| !code.is_empty());
        let checks = self.allowed.iter().map(|code| debugging::checks("an allowed check", code));
        let checks = checks.chain(listed.map(|code| debugging::checks("KOMOREBI_ALLOW", code)));
        options.allowed = checks.collect::<Result<Vec<_>>>()?.concat();
        options.gdb = or_variable(options.gdb, "KOMOREBI_GDB", "give the number of a core")?;

        let asked = [
            (options.exact, "with exact arithmetic (KOMOREBI_ARITHMETIC)"),
            (options.seed.is_some(), "with a schedule seed (KOMOREBI_SEED)"),
            (options.gdb.is_some(), "under gdb (KOMOREBI_GDB)"),
            (options.poison_dram, "with poison (KOMOREBI_POISON)"),
            (!options.allowed.is_empty(), "with a check switched off (KOMOREBI_ALLOW)"),
        ];
        match asked.iter().find(|(on, _)| *on && target != Target::Emulator) {
            Some((_, what)) => {
                let what = format!("{what}, which is the emulator's; leave it out");
                Err(Error::Unsupported { target, what })
            }
            None => Ok(options),
        }
    }

    /// For `kmr check`: nothing will run, so `cuda` needs no GPU.
    #[doc(hidden)]
    pub fn only_to_compile(self) -> Self {
        Self { only_to_compile: true, ..self }
    }

    /// Opens the session.
    pub fn open(self) -> Result<Session> {
        let _span = tracing::info_span!("open").entered();
        let names: Vec<_> = Target::ALL.iter().map(|target| target.name()).collect();
        let targets = format!("the targets are {}", names.join(", "));
        let target = or_variable(self.target, "KOMOREBI_TARGET", &targets)?.unwrap_or_default();
        let options = Options {
            grid: or_variable(
                self.options.grid,
                "KOMOREBI_GRID",
                "write columns and rows, such as 12x10",
            )?,
            threads: or_variable(self.options.threads, "KOMOREBI_THREADS", "give a whole number")?,
            ..self.options.clone()
        };
        // `komorebi_tile::Isa` acts on it, and cannot refuse a bad value.
        or_switch(None, "KOMOREBI_SCALAR")?;
        let options = self.with_debugging(options, target)?;
        let print_cores =
            or_variable(self.print_cores, "KOMOREBI_PRINT_CORES", "list cores, such as 0-3,7")?;
        let (name, expected) = ("KOMOREBI_TIMEOUT_SCALE", "give a number above 0");
        let timeout_scale: f64 = or_variable(None, name, expected)?.unwrap_or(1.0);
        if !(timeout_scale > 0.0 && timeout_scale.is_finite()) {
            return Err(Error::setting(name, timeout_scale, expected));
        }

        let named = || env::var_os("KOMOREBI_TRACE").filter(|file| !file.is_empty());
        let file = self.trace.file.or_else(|| named().map(PathBuf::from));
        let cap = or_variable(self.trace.cap, "KOMOREBI_TRACE_CAP", "give a whole number")?;
        let tracer = Tracer::new(trace::Settings { file, cap, on: self.trace.on }, target)?;

        let open = if self.only_to_compile { Target::open_to_compile } else { Target::open };
        let device = open(target, &options).map_err(|error| Error::of_device(error, target))?;
        let l1 = &device.describe().l1;
        let l1 = u64::from(l1.start).next_multiple_of(64)..u64::from(l1.end) / 64 * 64;
        let machine = Machine {
            target,
            timeout: self.timeout.unwrap_or(Duration::from_secs(60)),
            timeout_scale: if options.gdb.is_some() { f64::MAX } else { timeout_scale },
            poison: options.poison_dram,
            print_cores,
            on_print: self.on_print,
            l1: Mutex::new(Arena::new(l1)),
            sharded: Mutex::default(),
            tensors: Mutex::default(),
            dropped_in_callback: Mutex::default(),
            warnings: Mutex::default(),
            claim: Mutex::new(None),
            runtime: OnceLock::new(),
            tracer,
            device,
        };
        Ok(Session { machine: Arc::new(machine) })
    }
}
