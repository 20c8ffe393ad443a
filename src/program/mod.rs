//! Programs: kernels, buffers and settings for a range of cores.

mod broadcast;
mod buffer;
mod builder;
mod compile;
mod dynamic;
mod header;
mod kernels;
mod launch;
mod macros;
mod movement;
mod named;
mod names;
mod settings;
mod thread;

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

pub use broadcast::Broadcast;
pub use buffer::Buffer;
pub use builder::ProgramBuilder;
pub use dynamic::Dynamic;
pub(crate) use dynamic::Routing;
pub use kernels::Kernels;
pub(crate) use launch::Launch;
pub(crate) use macros::{check_define, numbers};
pub use movement::{BufferPair, Pattern};
use settings::Built;
pub use thread::{Thread, ThreadResult};

use crate::{
    Command, Error,
    values::{command::ProgramId, cores::Cores},
};

/// What cores run: three kernels, the circular buffers between them, and their settings. It is only a
/// description, and cheap to clone; [`Session::load`](crate::Session::load) starts it.
///
/// ```
/// use komorebi::{Buffer, Format, Program, include_kernels};
///
/// let program = Program::builder("handlers")
///     .kernels(include_kernels!("examples/handlers/kernels"))
///     .buffer(Buffer::tiles(0, 2, Format::Bf16))
///     .build()?;
/// assert_eq!(program.handler("multiply"), Some(2));
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Program {
    built: Arc<Built>,
    pub(crate) id: ProgramId,
}

impl Program {
    fn new(built: Built) -> Self {
        static BUILDS: AtomicU64 = AtomicU64::new(0);
        let (name, cores) = (built.settings.name.as_str().into(), built.settings.cores.clone());
        let id = ProgramId { name, build: BUILDS.fetch_add(1, Relaxed), cores };
        Self { built: Arc::new(built), id }
    }

    /// The same program on other cores of the grid. Commands for `self` reach it too.
    #[must_use]
    pub fn on<N: TryInto<i64>>(&self, cores: Range<N>) -> Self {
        let id = ProgramId { cores: Some(Cores::new(cores)), ..self.id.clone() };
        Self { built: Arc::clone(&self.built), id }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.built.settings.name
    }

    /// The number of a handler.
    pub fn handler(&self, name: &str) -> Option<u32> {
        self.built.settings.handlers.get(name).copied()
    }

    /// Its handlers' names and numbers.
    pub fn handlers(&self) -> impl Iterator<Item = (&str, u32)> {
        self.built.settings.handlers.iter().map(|(name, &number)| (name.as_str(), number))
    }

    pub(crate) fn uses_vectors(&self) -> bool {
        self.built.settings.compute.vectors
    }

    /// Its dynamic handler, if it has one.
    pub(crate) fn routing(&self) -> Option<Routing> {
        self.built.routing
    }

    pub(crate) fn error(&self, problem: impl Into<String>) -> Error {
        Error::program(self.name(), problem)
    }
}

impl Command {
    /// Says which program's handler is meant. That is needed only if several programs of the run
    /// have a handler of that name or number.
    pub fn program(self, program: &Program) -> Self {
        Self { program: Some(program.id.clone()), ..self }
    }
}
