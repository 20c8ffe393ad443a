//! What a target reports about its kernels: their faults, waits and prints, and where their time goes.
//!
//! A target finds a [`Fault`] and gives its facts; [`Fault::message`] turns them into text. [`Wait`]
//! does the same for a kernel in a hang report. The crate uses only `std` and `komorebi-tile`,
//! because the emulator's worker compiles it with plain `rustc`.
//!
//! This crate is an internal part of `komorebi-rs`, which pins its exact version. Any release may
//! change it, so depend on `komorebi-rs` alone.

#![forbid(unsafe_code)]

mod code;
mod fault;
mod kernel;
mod message;
pub mod recording;
mod totals;
mod until;
mod wait;

pub use code::{Code, Kind};
pub use fault::*;
pub use kernel::{Activity, Kernel, Print};
pub use message::{Actor, Message, Verb};
pub use until::{Until, Waited, has_reached};
pub use wait::{BufferWait, PeerState, Wait, WaitMessage};
