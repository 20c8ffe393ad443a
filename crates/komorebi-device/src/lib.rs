//! What a target of Komorebi implements, and the parts that targets share.
//!
//! A [`Device`] is a grid of cores with L1 and DRAM that runs C++ kernels. It knows nothing of
//! commands, groups or reduces. The SDK validates a program before it reaches a device, so every
//! target refuses a bad one in the same words; a device reports only what no caller could foresee.
//!
//! This crate is an internal part of `komorebi-rs`, which pins its exact version. Any release may
//! change it, so depend on `komorebi-rs` alone.

#![forbid(unsafe_code)]

mod arena;
mod cache;
mod chip_lock;
pub mod cpp;
mod description;
mod device;
mod diagnostics;
mod draft;
pub mod embed;
mod error;
pub mod recording;
mod report;
mod spec;
mod stopwatch;
mod threads;
mod transfer;

pub use arena::Arena;
pub use cache::{Built, Cache, Inputs, Key, Product, shown};
pub use chip_lock::{Turn, Turns};
pub use description::{Capability, Description, Grid};
pub use device::{Activity, Device, KernelState, Limit, Print, Until, Waited};
pub use diagnostics::{compiler_warnings, demangle};
pub use draft::Draft;
pub use error::{DeviceError, exceeded_limit};
pub use komorebi_faults::{Code, Kind};
pub use report::{Label, Report, Site};
pub use spec::{BufferSpec, ComputeSpec, CoreGroup, Kernel, KernelSpec, Optimization};
pub use stopwatch::Stopwatch;
pub use threads::{ThreadSpec, X280Core};
pub use transfer::{Allocation, Space};

/// The nominal clock. Every limit and time is held in cycles of it, on every target.
pub const CYCLES_PER_SECOND: u64 = 1_350_000_000;
