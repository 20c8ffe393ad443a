//! The three kernels of a core.

use std::fmt;

/// One of the three kernels of a core. There will never be a fourth, so a `match` needs no `_`.
///
/// ```
/// # use komorebi_device::Kernel;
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
