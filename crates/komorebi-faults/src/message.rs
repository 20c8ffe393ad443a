//! The parts of a report, and phrases that several reports share.

use std::fmt;

/// The kernels of a core, by the number that targets give them.
pub(crate) const KERNELS: [&str; 3] = ["reader", "compute kernel", "writer"];
pub(crate) const REGISTER_ORDER: &str =
    "the order is acquire, compute, commit, wait, pack, release";

/// The text of a report.
#[derive(Debug, Default)]
pub struct Message {
    /// What happened, in one line. A table gives the part after "the reader on core 3".
    pub title: String,
    /// Shown under the line of the faulty call.
    pub label: String,
    /// Shown under a second line, if the target knows one: the read that lacks its barrier, say.
    pub related: String,
    /// What to change. It may be empty.
    pub help: String,
}

/// Whose fault it is. Kernels are numbered 0 (reader), 1 (compute) and 2 (writer).
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Actor {
    Kernel { core: u32, kernel: usize },
    Thread { cluster: u32, core: u32 },
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Kernel { core, kernel } => write!(f, "the {} on core {core}", KERNELS[kernel]),
            Self::Thread { cluster, core } => {
                write!(f, "core {core} of the thread on cluster {cluster}")
            }
        }
    }
}

/// What a call does with a buffer's pages, or with bytes of L1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Verb {
    Pushes,
    Pops,
    Packs,
    Unpacks,
    Prints,
    Reads,
    Sends,
    Increments,
    Loads,
    Stores,
    /// Loads through a volatile pointer.
    Polls,
    /// Waits for a word to have one exact value.
    Waits,
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// "1 page", "2 pages".
pub(crate) fn count(number: impl Into<u64>, noun: &str) -> String {
    match number.into() {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}
