//! The limits of [`Device::wait`](crate::Device::wait), and polling for the targets that need it.

use std::{
    thread,
    time::{Duration, Instant},
};

use komorebi_faults::Waited;

use crate::DeviceError;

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
