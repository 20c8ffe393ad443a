//! Where the time of a run goes: a timeline for Perfetto, each command's phases, and a profile.
//!
//! Only the emulator records traces. Their times are modelled, and tracing does not change them.
//! For work with no modelled time, the profile gives the emulator's wall times.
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

mod causes;
pub(crate) mod file;
mod heat_map;
pub(crate) mod limit;
mod perfetto;
mod phases;
mod profile;
mod summary;
mod wall_times;

use std::{
    fmt,
    io::{self, Write},
    path::Path,
    sync::Arc,
};

use komorebi_device::Draft;

pub use phases::{CorePhases, Phases};
pub use summary::{Advice, Summary};

use crate::{Error, Event, Limit, Result, chip::tracer::Data};

/// What a session's loads and launches have done. [`Session::trace`](crate::Session::trace) returns it.
#[derive(Clone)]
pub struct Trace(pub(crate) Arc<Data>);

fn cannot_write(path: &Path) -> impl Fn(io::Error) -> Error {
    |cause| Error::io(format!("write the trace to {}", path.display()), cause)
}

impl Trace {
    /// Writes a file that [Perfetto](https://ui.perfetto.dev) opens.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        Draft::save(path, |file| self.write_json(file)).map_err(cannot_write(path))
    }

    /// Writes the trace in Chrome's JSON format. It makes many small writes, so buffer `out`.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        perfetto::write(&self.0, out)
    }

    /// A page of text: the critical path, how busy each unit was, and what edits would gain. For
    /// untimed loads and programs that use vectors, it is a table of each step's wall time on this host
    /// and its bytes of DRAM. It covers the whole time, even if events were [dropped](Self::dropped).
    pub fn profile(&self) -> String {
        self.summary().to_string()
    }

    /// The same as data, which also draws a heat map and compares two runs.
    pub fn summary(&self) -> Summary {
        profile::summary(&self.0)
    }

    /// The phases of the command that an event ended. There are none for a stream or a graph, for a
    /// program that uses vectors, or if the command came after this trace was taken or cut off.
    pub fn phases(&self, event: &Event) -> Option<Phases> {
        phases::find(&self.0, event)
    }

    /// What took most of the critical path, if anything has run that the model covers.
    pub fn limit(&self) -> Option<Limit> {
        Limit::of(self.0.totals.shares)
    }

    /// How many events were left out because the trace had reached its cap.
    pub fn dropped(&self) -> u64 {
        self.0.dropped
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Trace({} events, {} dropped)", self.0.kept, self.0.dropped)
    }
}
