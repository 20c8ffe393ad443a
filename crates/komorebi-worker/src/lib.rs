//! The machine inside the emulator.

pub mod math;
