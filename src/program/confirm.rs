//! Has the C++ compiler confirm the handler numbers that were read from a header.

use std::ops::Range;

use komorebi_device::CoreGroup;

use crate::{Program, Result, machine::Machine};

/// Calls `compile`, which compiles the programs' groups and may start them.
pub(crate) fn compile(
    _machine: &Machine,
    _programs: &[(Program, Range<u32>)],
    _groups: &[CoreGroup],
    compile: impl FnOnce() -> Result<()>,
) -> Result<()> {
    compile()
}
