//! The faults that a kernel can have, on any target.
//!
//! This crate is an internal part of `komorebi-rs`, which pins its exact version. Any release may
//! change it, so depend on `komorebi-rs` alone.

#![forbid(unsafe_code)]

mod code;

pub use code::{Code, Kind};
