//! What depends on the operating system: Linux with glibc.

mod mapping;
mod process;
mod signals;
mod sys;

pub use mapping::{GuardedMemory, LOWEST_ADDRESS, Mapping, PAGE, Region, SharedWords};
pub use process::{Socket, allow_debugger, exit_with_host, inherited, library_symbol, supervise};
pub(super) use signals::{catch_crashes, set_running_fiber};
