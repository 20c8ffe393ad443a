//! Times on the device.

use std::{fmt, iter::Sum, time::Duration};

use komorebi_device::CYCLES_PER_SECOND;

use super::text;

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

    fn plus(self, other: Self) -> Self {
        let sum = Self { cycles: self.cycles.saturating_add(other.cycles), ..self };
        if self.is_known() && other.is_known() { sum } else { Self::UNKNOWN }
    }

    /// False on the emulator for a program with [`vectors`](crate::ProgramBuilder::vectors): no card
    /// runs those, so there is nothing to model. Also false there for an [untimed](crate::Load::untimed) run.
    /// Measure on the host instead.
    pub fn is_known(self) -> bool {
        self != Self::UNKNOWN
    }

    /// In cycles of the nominal 1.35 GHz clock, or `u64::MAX` if it is not known.
    pub fn cycles(self) -> u64 {
        self.cycles
    }

    /// In microseconds, or NaN if it is not known.
    pub fn microseconds(self) -> f64 {
        if self.is_known() { microseconds(self.cycles) } else { f64::NAN }
    }

    /// Whether it comes from a model of the card, and not from a clock.
    pub fn is_modelled(self) -> bool {
        self.modelled
    }
}

/// The total of several times. It is modelled if they are, and unknown if any of them is.
impl Sum for Elapsed {
    fn sum<I: Iterator<Item = Self>>(times: I) -> Self {
        times.reduce(Self::plus).unwrap_or(Self { cycles: 0, modelled: false })
    }
}

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = match self.microseconds() {
            us if us.is_nan() => "not modelled".into(),
            us => text::time(us),
        };
        f.pad(&if self.modelled { time + " (modelled)" } else { time })
    }
}

/// A duration in cycles of the nominal clock, rounded up. It is capped, so that adding a clock value cannot overflow.
pub(crate) fn cycles(duration: Duration) -> u64 {
    let cycles = (duration.as_nanos() * u128::from(CYCLES_PER_SECOND)).div_ceil(1_000_000_000);
    cycles.min(1 << 62) as u64
}

pub(crate) fn microseconds(cycles: u64) -> f64 {
    cycles as f64 / (CYCLES_PER_SECOND as f64 / 1e6)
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
