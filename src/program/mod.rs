//! Programs: kernels, buffers and settings for a range of cores.

mod broadcast;
mod buffer;
mod builder;
mod compile;
mod confirm;
mod dynamic;
mod kernels;
mod lower;
mod macros;
mod movement;
mod names;
mod thread;

use std::{collections::BTreeMap, ops::Range, path::PathBuf, sync::Arc};

use komorebi_device::BufferSpec;

pub use broadcast::Broadcast;
pub use buffer::Buffer;
pub use builder::ProgramBuilder;
pub(crate) use compile::Sources;
pub use dynamic::Dynamic;
pub(crate) use dynamic::{Mail, Routing};
pub use kernels::Kernels;
pub use lower::kernel_headers;
pub(crate) use lower::{Lowering, Runtime};
pub(crate) use macros::{check_define, numbers};
pub use movement::{BufferPair, Pattern};
pub use thread::{Thread, ThreadResult};

use crate::{Error, command::Cores};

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
    checked: Arc<Checked>,
    cores: Option<Cores>,
}

#[derive(Debug)]
struct Checked {
    given: ProgramBuilder,
    kernels: Kernels,
    buffers: Vec<BufferSpec>,
    include_dirs: Vec<PathBuf>,
    handlers: BTreeMap<String, u32>,
    /// Those of them that came from a header.
    header: Option<confirm::Header>,
    routing: Option<Routing>,
}

impl Program {
    /// Starts to describe a program. The name appears in reports.
    pub fn builder(name: impl Into<String>) -> ProgramBuilder {
        ProgramBuilder::new(name.into())
    }

    /// The same program on other cores of the grid. Commands for `self` reach it too.
    #[must_use]
    pub fn on<N: TryInto<i64>>(&self, cores: Range<N>) -> Self {
        Self { checked: Arc::clone(&self.checked), cores: Some(Cores::new(cores)) }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.checked.given.name
    }

    /// The number of a handler.
    pub fn handler(&self, name: &str) -> Option<u32> {
        self.checked.handlers.get(name).copied()
    }

    /// Its handlers' names and numbers.
    pub fn handlers(&self) -> impl Iterator<Item = (&str, u32)> {
        self.checked.handlers.iter().map(|(name, &number)| (name.as_str(), number))
    }

    pub(crate) fn uses_vectors(&self) -> bool {
        self.checked.given.compute.vectors
    }

    /// Its dynamic handler, if it has one.
    pub(crate) fn routing(&self) -> Option<Routing> {
        self.checked.routing
    }

    /// Whether both come from one `build`.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.checked, &other.checked)
    }

    /// Whether they are also given the same cores.
    pub(crate) fn is_exactly(&self, other: &Self) -> bool {
        self.is(other) && self.cores == other.cores
    }

    pub(crate) fn error(&self, problem: impl Into<String>) -> Error {
        Error::Program { program: self.name().into(), problem: problem.into() }
    }
}
