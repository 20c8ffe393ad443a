//! Running natively compiled kernels: memory, fibers, loading, signals and threads.
//!
//! All of the worker's `unsafe` outside its SIMD is here, and so is all that is specific to x86-64
//! Linux. A kernel is foreign code that can break any invariant of this process; what protects the
//! host is that this *is* another process.

#![allow(unsafe_code)]

mod bypass;
mod entry;
mod fiber;
mod guarded;
mod loader;
mod mapping;
mod pool;
mod process;
mod signals;
mod supervisor;
mod sys;
mod window;

pub use bypass::Bypass;
pub use entry::services_header;
pub use fiber::{Caller, Cause, Crash, Doing, Fiber};
pub use guarded::Guarded;
pub use loader::Image;
pub use mapping::{Mapping, SharedWords};
pub use pool::Pool;
pub use process::{allow_debugger, exit_with_host, inherited};
pub use supervisor::supervise;
pub use window::Window;
