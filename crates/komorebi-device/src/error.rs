//! What can go wrong below the SDK.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use rustix::io::Errno;

use crate::{Kernel, Report};

/// A failure that only the target could find. The SDK converts it to its own `Error`.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say what each field is")]
pub enum DeviceError {
    /// The target cannot be opened here. `reason` says what to install or change.
    #[error("{reason}")]
    Unavailable { reason: String },
    #[error("the C++ compiler `{compiler}` {problem}")]
    Compiler { compiler: String, problem: String },
    #[error("the {kernel} kernel {} does not compile:\n{message}", path.display())]
    Compile { kernel: Kernel, path: PathBuf, message: String },
    #[error("the thread {} does not compile:\n{message}", path.display())]
    ThreadCompile { path: PathBuf, message: String },
    #[error("{needed} bytes of DRAM are needed, and the largest free block has {largest}")]
    OutOfDram { needed: u64, largest: u64 },
    #[error("element {index} is {value}, which the format cannot hold")]
    Unrepresentable { index: usize, value: f64 },
    /// A kernel broke a rule or crashed. The launch cannot go on.
    #[error("{0}")]
    Fault(Box<Report>),
    /// The device itself failed, and its launch is gone.
    #[error("{reason}")]
    Lost { reason: String },
    #[error("the target cannot run {what}")]
    Unsupported { what: String },
    #[error("cannot {action}: {source}")]
    Io { action: String, source: io::Error },
}

impl DeviceError {
    /// The compiler has run out of time.
    pub fn compile_timeout(compiler: String, source: &Path, timeout: Duration) -> Self {
        let file = source.file_name().unwrap_or_default().display();
        let problem = format!(
            "did not finish {file} within {timeout:?}; look for an #include or a template that \
             never ends, or raise `SessionBuilder::timeout`"
        );
        Self::Compiler { compiler, problem }
    }

    /// Whether the process ran out of descriptors or processes, so that a retry may succeed.
    pub fn is_exceeded_limit(&self) -> bool {
        matches!(self, Self::Io { source, .. } if exceeded_limit(source).is_some())
    }

    /// For `map_err`: `action` completes "cannot ...".
    pub fn io<E: Into<io::Error>>(action: impl Into<String>) -> impl FnOnce(E) -> Self {
        move |source| Self::Io { action: action.into(), source: source.into() }
    }
}

impl From<komorebi_tile::Unrepresentable> for DeviceError {
    fn from(error: komorebi_tile::Unrepresentable) -> Self {
        Self::Unrepresentable { index: error.index, value: error.value }
    }
}

/// If an error says that descriptors or processes ran out, how to raise that limit.
pub fn exceeded_limit(error: &io::Error) -> Option<&'static str> {
    match Errno::from_io_error(error)? {
        Errno::MFILE => Some("raise the limit on open files (`ulimit -n`)"),
        Errno::AGAIN => Some("raise the limit on processes and threads (`ulimit -u`)"),
        _ => None,
    }
}
