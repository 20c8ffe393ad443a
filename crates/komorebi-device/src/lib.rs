//! What a target of Komorebi implements, and the parts that targets share.
//!
//! A [`Device`] is one chip: a grid of cores, with L1 and DRAM, that runs C++ kernels. It knows
//! nothing of commands or reduces. The SDK checks a program against the device's [`Description`]
//! first, so every target refuses a bad one with the same message. A device reports only the
//! failures that the SDK could not foresee.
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
mod extensions;
mod memory;
mod report;
mod spec;
mod stopwatch;
mod transfer;
mod wait;

pub use arena::Arena;
pub use cache::{Built, Cache, Inputs, Key, Product, shown};
pub use chip_lock::{ChipLock, lock};
pub use description::{Capability, Description, Grid, Processor};
pub use device::Device;
pub use diagnostics::{compiler_warnings, demangle};
pub use draft::Draft;
pub use error::{DeviceError, exceeded_limit};
pub use extensions::{
    CodeInL1, CodeSize, CodeSizes, Converter, Extensions, Inspector, KernelState, X280, X280Core,
};
pub use komorebi_faults::{
    Activity, Code, Kernel, Kind, Print, Until, Waited, has_reached, recording,
};
pub use memory::{Allocation, DramAllocator, Space};
pub use report::{Label, Report, Site};
pub use spec::{
    BufferPlace, BufferSpec, ComputeSpec, KernelSpec, Optimization, ProgramSpec, ThreadSpec,
    compile_each,
};
pub use stopwatch::Stopwatch;
pub use wait::{Timeout, pause};

/// The nominal clock rate. All targets count times and time limits in its cycles.
pub const CYCLES_PER_SECOND: u64 = 1_350_000_000;
