//! Statistics over repeats, on the device's clock and on the host's.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Elapsed, Error, Result, base::text};

/// This bounds memory, since finding the median needs every time.
const MAX_REPEATS: usize = 10_000_000;

/// A summary of the times that one clock measured, in microseconds.
///
/// [`Timings`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Statistics {
    /// The first, which may have found caches cold.
    pub first: f64,
    /// The median. With an even number of times, it is the lower of the middle two.
    pub median: f64,
    /// The shortest.
    pub least: f64,
    /// The longest.
    pub most: f64,
}

impl Statistics {
    /// The times are rounded to nanoseconds.
    fn of(times: impl Iterator<Item = f64>) -> Option<Self> {
        let mut times: Vec<_> = times.map(|time| (time * 1e3).round() / 1e3).collect();
        let first = *times.first()?;
        times.sort_unstable_by(f64::total_cmp);
        let last = times.len() - 1;
        Some(Self { first, median: times[last / 2], least: times[0], most: times[last] })
    }

    pub(crate) fn cells(self) -> [String; 4] {
        [self.first, self.median, self.least, self.most].map(text::time)
    }
}

/// The times of repeats of one piece of work. It prints as a table of both clocks' [`Statistics`].
///
/// [`Run::measure`](crate::Run::measure) makes one for a command, and [`add`](Self::add) for anything else.
///
/// ```
/// use std::time::Instant;
/// use komorebi::{Command, Timings};
///
/// # let kernels = komorebi::include_kernels!("examples/handlers/kernels");
/// # let program = komorebi::Program::builder("handlers").kernels(kernels).cores(0..4).build()?;
/// # let run = komorebi::Session::open()?.load(&program)?;
/// let mut timings = Timings::default();
/// for _ in 0..5 {
///     let start = Instant::now();
///     timings.add(run.call(Command::new("add"))?.elapsed(), start.elapsed());
/// }
/// let device = timings.device().unwrap();
/// assert!(device.least <= device.median && device.median <= device.most);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Timings(Vec<(Elapsed, Duration)>);

impl Timings {
    /// Adds a repeat: its time on the device, and how long the host waited for it.
    pub fn add(&mut self, device: Elapsed, wall: Duration) {
        self.0.push((device, wall));
    }

    /// How many repeats were added.
    pub fn repeats(&self) -> usize {
        self.0.len()
    }

    /// The times on the device's clock. `None` with no repeats, or if a time is [not known](Elapsed::is_known).
    pub fn device(&self) -> Option<Statistics> {
        let known = self.0.iter().all(|(device, _)| device.is_known());
        Statistics::of(self.0.iter().map(|(device, _)| device.microseconds())).filter(|_| known)
    }

    /// The times on the host's clock. `None` with no repeats.
    pub fn wall(&self) -> Option<Statistics> {
        Statistics::of(self.0.iter().map(|(_, wall)| wall.as_secs_f64() * 1e6))
    }

    /// Whether the device's times come from a model of the card.
    pub fn is_modelled(&self) -> bool {
        self.0.iter().any(|(device, _)| device.is_modelled())
    }
}

/// The name of the device's clock in a table.
pub(crate) fn device_clock(modelled: bool) -> &'static str {
    if modelled { "device (modelled)" } else { "device" }
}

pub(crate) const HEADINGS: [&str; 4] = ["first", "median", "least", "most"];

impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |name: &str, cells: [String; 4]| [vec![name.to_owned()], cells.into()].concat();
        let clocks = [(device_clock(self.is_modelled()), self.device()), ("wall", self.wall())];
        let mut rows = vec![row(&text::count(self.repeats(), "run"), HEADINGS.map(From::from))];
        rows.extend(clocks.iter().filter_map(|(name, times)| Some(row(name, (*times)?.cells()))));
        f.write_str(&text::table(&rows))
    }
}

pub(crate) fn check_repeats(repeats: usize) -> Result<()> {
    if (1..=MAX_REPEATS).contains(&repeats) {
        return Ok(());
    }
    Err(Error::setting("the number of repeats", repeats, format!("give 1 to {MAX_REPEATS}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timings(microseconds: &[u64]) -> Timings {
        let mut timings = Timings::default();
        for &us in microseconds {
            let device = Elapsed { cycles: us * 1350, modelled: true };
            timings.add(device, Duration::from_micros(1000 * us));
        }
        timings
    }

    #[test]
    fn both_clocks_give_the_first_the_lower_median_and_the_extremes() {
        let table = "\
4 runs               first   median    least     most
device (modelled)   7.0 us   3.0 us   2.0 us   9.0 us
wall               7.00 ms  3.00 ms  2.00 ms  9.00 ms";
        assert_eq!(timings(&[7, 2, 9, 3]).to_string(), table);
        assert_eq!((timings(&[]).device(), timings(&[]).wall()), (None, None));
    }

    #[test]
    fn one_unknown_time_leaves_only_the_wall_clock() {
        let mut timings = timings(&[1, 2]);
        timings.add(Elapsed::UNKNOWN, Duration::from_millis(5));
        assert_eq!((timings.device(), timings.wall().map(|wall| wall.most)), (None, Some(5000.0)));
    }
}
