//! The terms of [`Device::wait`](crate::Device::wait), and polling for the targets that need it.

use std::{
    thread,
    time::{Duration, Instant},
};

use crate::DeviceError;

/// The condition that a wait is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// A 32-bit counter in L1 [has reached](has_reached) a value.
    Word {
        /// The core whose L1 holds it.
        core: u32,
        /// A multiple of 4.
        address: u32,
        /// The value.
        reaches: u32,
    },
    /// Every kernel of the launch has returned.
    Returned,
}

/// Whether a counter that wraps around is at or past a value.
pub fn has_reached(counter: u32, value: u32) -> bool {
    counter.wrapping_sub(value).cast_signed() >= 0
}

/// When a wait gives up: at whichever of the two times comes first.
#[derive(Clone, Copy, Debug)]
pub struct Timeout {
    /// Real time. Even if it is zero, the condition is tested once.
    pub wall: Duration,
    /// A value of [`Inspector::clock`](crate::Inspector::clock). Other targets ignore it.
    pub cycle: u64,
}

impl Timeout {
    /// Polls a condition until it holds, or the real time has passed.
    pub fn poll(
        self,
        holds: impl Fn() -> Result<bool, DeviceError>,
    ) -> Result<Waited, DeviceError> {
        let started = Instant::now();
        while !holds()? {
            match started.elapsed() {
                waited if waited >= self.wall => return Ok(Waited::TimedOut),
                waited => pause(waited),
            }
        }
        Ok(Waited::Done)
    }
}

/// Pauses between two polls. For the first 200 us, which cover a short command, it only yields.
pub fn pause(waited: Duration) {
    if waited.as_micros() < 200 {
        thread::yield_now()
    } else {
        thread::sleep(Duration::from_micros(50))
    }
}

/// How a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waited {
    /// The condition holds.
    Done,
    /// The timeout passed, or kernels have printed lines that the caller should take first.
    TimedOut,
    /// No kernel can continue until the host posts something. Only the emulator can detect this.
    Stalled,
}
