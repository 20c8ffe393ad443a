//! Runs natively compiled kernels: their memory, their fibers, their crashes, and the host threads.
//!
//! `arch` has all that depends on the processor, and `os` all that depends on the operating system.
//! Nothing here knows the model of the card. A kernel is foreign code that can break any invariant
//! of this process; the host is safe because it is another process.

#![allow(unsafe_code)]

pub mod arch;
mod batches;
mod context;
mod fiber;
mod loader;
pub mod os;
mod pool;
mod stack;
mod streaming;
mod window;

pub use batches::Batches;
use context::Context;
pub use context::{Caller, CommandState, Crash, CrashCause, Frames};
pub use fiber::{Fiber, serve};
pub use loader::{LinkedImage, Services};
pub use pool::ThreadPool;
pub use streaming::StreamingWriter;
pub use window::L1Window;
