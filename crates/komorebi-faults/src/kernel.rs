//! The three kernels of a core, what each is doing, and what it prints.

use std::fmt;

/// One of the three kernels of a core. There will never be a fourth, so a `match` needs no `_`.
///
/// ```
/// # use komorebi_faults::Kernel;
/// assert_eq!(Kernel::ALL.map(Kernel::name), ["reader", "compute", "writer"]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kernel {
    /// The first data-movement processor, on NoC 0.
    Reader,
    /// The unpack, math and pack processors.
    Compute,
    /// The second data-movement processor, on NoC 1.
    Writer,
}

impl Kernel {
    /// All three, in the order that data flows through them.
    pub const ALL: [Self; 3] = [Self::Reader, Self::Compute, Self::Writer];

    /// The kernel that a target numbers so. A kernel can overwrite the number, so any is accepted.
    #[doc(hidden)]
    pub const fn from_number(number: u32) -> Self {
        Self::ALL[number as usize % Self::ALL.len()]
    }

    /// `reader`, `compute` or `writer`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Reader => "reader",
            Self::Compute => "compute",
            Self::Writer => "writer",
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What a kernel is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Activity {
    /// It is not blocked.
    Running,
    /// It is blocked in `km::target::park`, and has left the reason in its core's control block.
    Parked,
    /// It waits for data, room or a signal.
    Waiting {
        /// It completes "the reader waits for ...".
        what: String,
    },
    /// Its `kernel_main` has returned.
    Returned,
}

/// One line that a kernel printed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Print {
    /// Its core.
    pub core: u32,
    /// The kernel that printed.
    pub kernel: Kernel,
    /// The text, without a line break.
    pub text: String,
}
