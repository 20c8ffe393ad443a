//! The machine inside the Komorebi emulator: a child process that runs natively compiled kernels.
//!
//! `machine` is the model of the card, in safe Rust. `native` runs kernels on fibers and hands their
//! calls to it. [`protocol`] is what the host and this process say to each other. The crate uses
//! only `std` and `komorebi-tile`, since its `build.rs` compiles it with plain `rustc`.
//!
//! This crate is an internal part of `komorebi-rs`, which pins its exact version. Any release may
//! change it, so depend on `komorebi-rs` alone.

pub mod channel;
mod convert;
mod machine;
pub mod math;
mod native;
pub mod protocol;
mod rounds;
mod server;

pub use machine::scalar;
pub use native::services_header;
/// Only for the executable, which aborts on a panic and has nothing that a kernel could harm.
#[doc(hidden)]
pub use server::main;

/// This crate as an optimised executable, whose entry is `main`.
#[cfg(not(worker_image))]
pub static IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/worker"));
