//! The machine inside the Komorebi emulator: a child process that runs natively compiled kernels.
//!
//! `machine` is the model of the card, in safe Rust. `native` runs kernels on fibers, and `services`
//! hands their calls to the machine. [`protocol`] has the messages between the host and this process.
//! `build.rs` compiles the crate with plain `rustc`, so it uses only `std`, `komorebi-tile` and
//! `komorebi-faults`.
//!
//! This crate is an internal part of `komorebi-rs`, which pins its exact version. Any release may
//! change it, so depend on `komorebi-rs` alone.
#![cfg_attr(not(any(worker_image, clippy)), allow(dead_code, reason = "it lacks `main`"))]

pub mod channel;
mod convert;
mod machine;
mod math;
mod native;
pub mod protocol;
mod rounds;
mod server;
mod services;

pub use machine::scalar;
/// Only for the executable, which aborts on a panic and has nothing that a kernel could harm.
/// Without it, the library is built with no code for the machine.
#[cfg(any(worker_image, clippy))]
pub use server::main;
pub use services::services_header;

/// This crate as an optimised executable, whose entry is `main`.
#[cfg(not(worker_image))]
pub static IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/worker"));
