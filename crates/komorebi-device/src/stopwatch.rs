//! A clock for timeouts, which stands still while the process is stopped.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

/// Measures how long a wait has gone on, leaving out time for which the process was stopped, as by
/// Ctrl-Z.
///
/// A library cannot own the handler of `SIGCONT`, so this goes by its readings instead. A waiter
/// reads it at least every [`INTERVAL`](Self::INTERVAL), and a much longer gap is taken for a stop.
#[derive(Clone, Debug)]
pub struct Stopwatch {
    last_read: Cell<Instant>,
    counted: Cell<Duration>,
}

impl Stopwatch {
    /// The longest that a waiter may sleep between two readings.
    pub const INTERVAL: Duration = Duration::from_millis(100);
    /// The most that the gap between two readings counts for.
    const MAX_GAP: Duration = Duration::from_millis(250);

    /// Starts at zero.
    pub fn start() -> Self {
        Self { last_read: Instant::now().into(), counted: Duration::ZERO.into() }
    }

    /// The time counted so far.
    pub fn elapsed(&self) -> Duration {
        self.read_at(Instant::now())
    }

    /// How long to sleep next in a wait of at most `timeout`. `None` once that has passed.
    pub fn next_sleep(&self, timeout: Duration) -> Option<Duration> {
        Some(timeout.saturating_sub(self.elapsed()).min(Self::INTERVAL)).filter(|t| !t.is_zero())
    }

    fn read_at(&self, now: Instant) -> Duration {
        let gap = now - self.last_read.replace(now);
        self.counted.set(self.counted.get() + gap.min(Self::MAX_GAP));
        self.counted.get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regular_readings_count_in_full_and_an_hours_stop_counts_for_a_moment() {
        let watch = Stopwatch::start();
        let start = watch.last_read.get();
        let readings = (1..=30).map(|step| watch.read_at(start + Stopwatch::INTERVAL * step));
        assert_eq!(readings.last(), Some(Duration::from_secs(3)));
        assert_eq!(watch.read_at(start + Duration::from_secs(3600)), Duration::from_millis(3250));
    }
}
