//! The handle of a submitted command, and the event that reports its end.

use std::ops::Range;

use crate::Elapsed;

/// Identifies a submitted command. It is valid only in its own run.
///
/// ```
/// # use komorebi::Command;
/// # let kernels = komorebi::include_kernels!("examples/handlers/kernels");
/// # let program = komorebi::Program::builder("handlers").kernels(kernels).cores(0..4).build()?;
/// # let run = komorebi::Session::open()?.load(&program)?;
/// let first = run.submit(Command::new("add").cores(0..2))?;
/// let second = run.call(Command::new("multiply").cores(2..4).after(first))?;
/// assert_eq!((first.number(), second.handle().number()), (1, 2));
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Handle {
    pub(crate) run: u64,
    pub(crate) number: u64,
}

impl Handle {
    /// The command's number, as reports show it. A run numbers its commands from 1.
    pub fn number(self) -> u64 {
        self.number
    }
}

/// The news that a command has ended, with its result and its time.
///
/// ```
/// # use komorebi::Command;
/// # let kernels = komorebi::include_kernels!("examples/handlers/kernels");
/// # let program = komorebi::Program::builder("handlers").kernels(kernels).cores(0..4).build()?;
/// # let run = komorebi::Session::open()?.load(&program)?;
/// let event = run.call(Command::new("add").cores(1..3).args((40, 2)).result())?;
/// assert_eq!((event.result(), event.cores()), (Some(42), 1..3));
/// println!("it took {}", event.elapsed());
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub(crate) handle: Handle,
    /// The number that the dispatcher gave it.
    pub(crate) sequence: u32,
    pub(crate) cores: Range<u32>,
    pub(crate) result: Option<u32>,
    pub(crate) elapsed: Elapsed,
    /// It is the end of a stream or a graph, and not of a single command.
    pub(crate) is_start: bool,
}

impl Event {
    /// The command that ended.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// The cores that ran it, counted from the first of its program.
    pub fn cores(&self) -> Range<usize> {
        self.cores.start as usize..self.cores.end as usize
    }

    /// The value that the writer of the command's first core gave to `result()`, or 0 if it gave
    /// none. `None` unless the command asked for a [result](crate::Command::result).
    pub fn result(&self) -> Option<u32> {
        self.result
    }

    /// The time on the device, from dispatch until the last core had reported.
    pub fn elapsed(&self) -> Elapsed {
        self.elapsed
    }
}
