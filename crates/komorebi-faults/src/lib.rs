//! The faults that a kernel can have on any target, and the text of their reports.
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
mod message;
mod wait;

pub use code::{Code, Kind};
pub use fault::*;
pub use message::{Actor, Message, Verb};
pub use wait::{BufferWait, PeerState, Wait, WaitMessage};
