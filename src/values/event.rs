//! What comes back from a command.

use std::{fmt, iter::Sum, ops::Range, sync::Arc, time::Duration};

use komorebi_device::CYCLES_PER_SECOND;

use crate::{engines::Ending, wording};

/// Names a submitted command. It is valid only in its own run.
///
/// ```
/// # use komorebi::Command;
/// # let kernels = komorebi::include_kernels!("examples/handlers/kernels");
/// # let program = komorebi::Program::builder("handlers").kernels(kernels).cores(0..4).build()?;
/// # let run = komorebi::Session::open()?.load(&program)?;
/// let first = run.submit(Command::new("add").cores(0..2))?;
/// let second = run.call(Command::new("multiply").cores(2..4).after(first))?;
/// assert_eq!((first.number(), second.handle().number()), (1, 2));
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Handle {
    pub(crate) run: u64,
    pub(crate) number: u64,
}

impl Handle {
    /// Counts a run's commands from 1, as reports do.
    pub fn number(self) -> u64 {
        self.number
    }
}

/// A command has ended.
///
/// ```
/// # use komorebi::Command;
/// # let kernels = komorebi::include_kernels!("examples/handlers/kernels");
/// # let program = komorebi::Program::builder("handlers").kernels(kernels).cores(0..4).build()?;
/// # let run = komorebi::Session::open()?.load(&program)?;
/// let event = run.call(Command::new("add").cores(1..3).args((40, 2)).result())?;
/// assert_eq!((event.result(), event.cores()), (Some(42), 1..3));
/// println!("it took {}", event.elapsed());
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub(crate) handle: Handle,
    /// The number that the dispatcher gave it.
    pub(crate) sequence: u32,
    pub(crate) cores: Range<u32>,
    pub(crate) result: Option<u32>,
    pub(crate) elapsed: Elapsed,
    /// If it is the end of a stream or a graph.
    pub(crate) ending: Option<Arc<Ending>>,
}

impl Event {
    /// Which command.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// The cores that ran it, counted from the first of its program.
    pub fn cores(&self) -> Range<usize> {
        self.cores.start as usize..self.cores.end as usize
    }

    /// The leader's word, if the command asked for it. It is 0 if the leader gave none.
    pub fn result(&self) -> Option<u32> {
        self.result
    }

    /// The time on the device, from dispatch until the last core had reported.
    pub fn elapsed(&self) -> Elapsed {
        self.elapsed
    }
}

/// A time on the device, which knows whether it was measured or modelled. It prints as
/// `6.9 us (modelled)`.
///
/// ```
/// # use komorebi::{Command, Elapsed};
/// # let kernels = komorebi::include_kernels!("examples/handlers/kernels");
/// # let program = komorebi::Program::builder("handlers").kernels(kernels).cores(0..4).build()?;
/// # let run = komorebi::Session::open()?.load(&program)?;
/// let times = [run.call(Command::new("add"))?.elapsed(), run.call(Command::new("add"))?.elapsed()];
/// let total: Elapsed = times.into_iter().sum();
/// assert_eq!(total.cycles(), times[0].cycles() + times[1].cycles());
/// assert_eq!(total.to_string().ends_with("(modelled)"), total.is_modelled());
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Elapsed {
    pub(crate) cycles: u64,
    pub(crate) modelled: bool,
}

impl Elapsed {
    /// It sorts after every real time.
    pub(crate) const UNKNOWN: Self = Self { cycles: u64::MAX, modelled: false };

    /// The time of one thing after another.
    fn plus(self, other: Self) -> Self {
        let sum = Self { cycles: self.cycles.saturating_add(other.cycles), ..self };
        if self.is_known() && other.is_known() { sum } else { Self::UNKNOWN }
    }

    /// False on the emulator for a program with [`vectors`](crate::ProgramBuilder::vectors): no card
    /// runs those, so there is nothing to model. Measure on the host instead.
    pub fn is_known(self) -> bool {
        self != Self::UNKNOWN
    }

    /// In cycles of the nominal 1.35 GHz clock, or `u64::MAX` if it is not known.
    pub fn cycles(self) -> u64 {
        self.cycles
    }

    /// In microseconds, or NaN if it is not known.
    pub fn microseconds(self) -> f64 {
        let cycles = if self.is_known() { self.cycles as f64 } else { f64::NAN };
        cycles / (CYCLES_PER_SECOND as f64 / 1e6)
    }

    /// Whether it comes from a model of the card, and not from a clock.
    pub fn is_modelled(self) -> bool {
        self.modelled
    }
}

/// The time of one thing after another. It is modelled if they are, and not known if any is not.
impl Sum for Elapsed {
    fn sum<I: Iterator<Item = Self>>(times: I) -> Self {
        times.reduce(Self::plus).unwrap_or(Self { cycles: 0, modelled: false })
    }
}

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = match self.microseconds() {
            us if us.is_nan() => "not modelled".into(),
            us => wording::time(us),
        };
        f.pad(&if self.modelled { time + " (modelled)" } else { time })
    }
}

/// A duration in cycles of the nominal clock, rounded up. It leaves room to add a time to it.
pub(crate) fn cycles(duration: Duration) -> u64 {
    let cycles = (duration.as_nanos() * u128::from(CYCLES_PER_SECOND)).div_ceil(1_000_000_000);
    cycles.min(1 << 62) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_of_times_keeps_their_label() {
        let time = Elapsed { cycles: 1350, modelled: true };
        assert_eq!([time; 2].into_iter().sum::<Elapsed>().to_string(), "2.0 us (modelled)");
        assert!(![time, Elapsed::UNKNOWN].into_iter().sum::<Elapsed>().is_known());
    }
}
