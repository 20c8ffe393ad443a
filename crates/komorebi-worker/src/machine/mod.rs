//! The model of the card: what each kernel call does, and when.
//!
//! `calls` uses `checks`, both use `call`, and all use `state`. During a round a core touches only
//! its own state and reads the [`World`]. What it sends waits in its outbox until the [`Fabric`]
//! carries it, between rounds.

mod call;
mod calls;
mod checks;
mod describe;
mod fabric;
mod programs;
mod record;
mod scheduler;
mod state;
mod timing;

pub use call::{Call, Execution, Step};
pub use fabric::Fabric;
pub use record::Log;
pub use scheduler::Slice;
pub use state::{BankAddress, CallKind, Core, Dram, L1, L1Map, World};
pub use timing::{HOST_POST, NEVER, scalar};
