//! Where the time of a run goes: a timeline for Perfetto, each command's phases, and a profile.
//!
//! Only the emulator records traces. Their times are its model's, and tracing changes none of them.
//!
//! ```
//! use komorebi::{Command, Limit, Program, Session, Target};
//!
//! # let kernels = komorebi::include_kernels!("examples/handlers/kernels");
//! # let program = Program::builder("handlers").kernels(kernels).build()?;
//! let session = Session::builder().target(Target::Emulator).trace(true).open()?;
//! let run = session.load(&program)?;
//! let event = run.call(Command::new("add").cores(0..8))?;
//!
//! let trace = session.trace()?;
//! println!("{}", trace.profile());
//! assert_eq!(trace.limit(), Some(Limit::Dispatch));
//! assert_eq!(trace.phases(&event).map(|phases| phases.cores.len()), Some(8));
//! # Ok::<(), komorebi::Error>(())
//! ```

mod file;
mod perfetto;
mod phases;
mod profile;
mod tracer;

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    io::{self, Write},
    ops::Range,
    path::Path,
    sync::Arc,
};

use komorebi_device::{
    CYCLES_PER_SECOND, Draft,
    recording::{Cause, Cost, Shares, Span},
};

pub use phases::{CorePhases, Phases};
pub(crate) use tracer::{Settings, Tally, Tracer};

use crate::{Error, Kernel, Limit, Result, Session, Site};

/// What a session's loads and launches have done. [`Session::trace`] gives it.
#[derive(Clone)]
pub struct Trace(Arc<Data>);

#[derive(Clone, Debug, Default)]
struct Data {
    /// The most events that it keeps, how many it has, and how many it had no room for.
    cap: u64,
    kept: u64,
    dropped: u64,
    launches: Vec<Launch>,
    sites: Vec<Site>,
    site_numbers: HashMap<Site, usize>,
    /// These cover every modelled launch, also beyond the cap.
    shares: Shares,
    commands: u64,
    dram_bytes: u64,
    dram_peak: u64,
    costs: BTreeMap<Worker, BTreeMap<(Cause, Option<usize>), Cost>>,
    /// Some launch used vectors, and so is not in those.
    unmodelled: bool,
}

/// One kernel of a program on one core.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Worker {
    program: Arc<str>,
    kernel: Kernel,
    core: u32,
}

/// A load or a plain launch. Its times count from its own start.
#[derive(Clone, Debug, Default)]
struct Launch {
    /// For a load, its run's id.
    run: Option<u64>,
    programs: Vec<Placed>,
    /// Its programs use vectors, which the model does not cover.
    unmodelled: bool,
    spans: Vec<Span>,
    /// When the first event that was dropped had ended.
    cut: Option<u64>,
}

/// A program's names, without the tensors that it keeps alive.
#[derive(Clone, Debug)]
struct Placed {
    name: Arc<str>,
    handlers: Vec<(String, u32)>,
    cores: Range<u32>,
}

impl Launch {
    fn program_on(&self, core: u32) -> Option<&Placed> {
        self.programs.iter().find(|program| program.cores.contains(&core))
    }
}

fn microseconds(cycles: u64) -> f64 {
    cycles as f64 / (CYCLES_PER_SECOND as f64 / 1e6)
}

fn cannot_write(path: &Path) -> impl Fn(io::Error) -> Error {
    |cause| Error::Io {
        action: format!("write the trace to {}", path.display()),
        cause: cause.into(),
    }
}

impl Session {
    /// All that has been traced so far. It may be called during a run, and after one has failed.
    ///
    /// # Errors
    /// If the session was opened without [`trace`](crate::SessionBuilder::trace).
    pub fn trace(&self) -> Result<Trace> {
        self.machine.tracer.trace(&*self.machine.device).ok_or_else(|| {
            let problem = "open the session with `Session::builder().trace(true)`";
            Error::setting("tracing", "off", problem)
        })
    }
}

impl Trace {
    /// Writes a file that [Perfetto](https://ui.perfetto.dev) opens.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        Draft::save(path, |file| self.write_json(file)).map_err(cannot_write(path))
    }

    /// Writes the same, in Chrome's JSON trace format, in many small pieces.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        perfetto::write(&self.0, out)
    }

    /// A few lines for a person: what limits the work, at which line of which kernel, and a way out.
    /// It covers all the time, also if the trace was cut.
    pub fn profile(&self) -> String {
        profile::text(&self.0)
    }

    /// What took most of the time, if anything has run that the model covers.
    pub fn limit(&self) -> Option<Limit> {
        Limit::of(self.0.shares)
    }

    /// How many events it had no room for. Unless that is 0, it was cut.
    pub fn dropped(&self) -> u64 {
        self.0.dropped
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Trace({} events, {} dropped)", self.0.kept, self.0.dropped)
    }
}
