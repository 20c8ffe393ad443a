//! Words for what a kernel spends time on.

use komorebi_device::recording::{Cause, Unit};

pub(super) fn unit_name(unit: Unit) -> &'static str {
    match unit {
        Unit::Matrix => "the matrix unit",
        Unit::Sfpu => "the SFPU",
        Unit::Unpacker => "the unpacker",
        Unit::Packer => "the packer",
    }
}

/// Completes "waits for".
pub(super) fn awaited(cause: Cause) -> String {
    match cause {
        Cause::Work => "its own work".into(),
        Cause::Unit { unit } => unit_name(unit).into(),
        Cause::Pages { cb } => format!("pages of buffer {cb}"),
        Cause::Room { cb } => format!("room in buffer {cb}"),
        Cause::Dram { write: false } | Cause::Links { write: false } => "reads from DRAM".into(),
        Cause::Dram { write: true } | Cause::Links { write: true } => "writes to DRAM".into(),
        Cause::Noc { write: false } => "reads from cores".into(),
        Cause::Noc { write: true } => "writes to cores".into(),
        Cause::Signal => "a signal".into(),
    }
}
