//! Rules that a card does not enforce, and that a kernel may break there by luck.
//!
//! A check looks at state and not at timing, so it fires on the first run. It reports through
//! [`Call::broke`], and the call then goes on as a card would if the session allows the check's code.

mod flights;
mod narrowing;
mod places;
mod private;
mod races;
mod windows;

pub use flights::{Route, Unfinished};
pub use places::Places;
pub use private::Private;
pub use races::{Access, Races, Signals};
pub use windows::Usage;

use super::{Call, Frames, NAMES, Pause, Step};
use crate::protocol::{Code, Finding, Mark};

/// A call that some kernel made.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spot {
    pub core: u32,
    pub kernel: u8,
    pub frames: Frames,
}

/// The words for a broken rule.
#[derive(Debug)]
pub struct Breach {
    deed: String,
    label: String,
    help: String,
    others: Vec<Mark>,
}

impl Breach {
    /// `deed` completes "the reader on core 3 ...", and `label` goes on the line of its call.
    pub fn new(deed: impl Into<String>, label: impl Into<String>, help: impl Into<String>) -> Self {
        Self { deed: deed.into(), label: label.into(), help: help.into(), others: Vec::new() }
    }

    /// Marks a second line, such as that of the read whose barrier is missing.
    pub fn and(mut self, Spot { core, kernel, frames }: Spot, text: impl Into<String>) -> Self {
        self.others.push(Mark { core, kernel, frames: frames.to_vec(), text: text.into() });
        self
    }

    fn at(self, Spot { core, kernel, frames }: Spot, check: Code) -> Finding {
        self.finding(check, core, kernel.into(), frames.to_vec())
    }

    /// With no frames, the scheduler adds those of the call that is being made.
    fn finding(self, check: Code, core: u32, kernel: usize, frames: Vec<u32>) -> Finding {
        let first = Mark { core, kernel: kernel as u8, frames, text: self.label };
        Finding {
            code: check,
            title: format!("the {} on core {core} {}", NAMES[kernel], self.deed),
            marks: [first].into_iter().chain(self.others).collect(),
            help: self.help,
        }
    }
}

impl Call<'_, '_> {
    /// Whether a check is on.
    #[inline]
    pub(super) fn checks(&self, check: Code) -> bool {
        self.world.settings.allowed & check.bit() == 0
    }

    /// Whether every check is off, so that nothing need be kept for them.
    #[inline]
    fn checks_nothing(&self) -> bool {
        self.world.unchecked
    }

    /// This call, for a later report to mark.
    #[inline]
    pub(super) fn spot(&self) -> Spot {
        let frames = if self.checks_nothing() { Frames::default() } else { self.caller.frames() };
        Spot { core: self.core.index, kernel: self.kernel as u8, frames }
    }

    /// This call breaks a rule. That ends the launch, unless the check is switched off.
    #[cold]
    pub(super) fn broke(&mut self, check: Code, breach: Breach) -> Step {
        if !self.checks(check) {
            return Ok(());
        }
        self.raise(breach.finding(check, self.core.index, self.kernel, Vec::new()))
    }

    /// The same, for a fault that lies with an earlier call.
    #[cold]
    pub(super) fn broke_at(&mut self, spot: Spot, check: Code, breach: Breach) -> Step {
        if self.checks(check) { self.raise(breach.at(spot, check)) } else { Ok(()) }
    }

    /// Tells the user, once, of something that may well be meant. The launch goes on.
    #[cold]
    pub(super) fn warn(&mut self, check: Code, breach: impl FnOnce() -> Breach) {
        if self.checks(check) && self.core.warned & check.bit() == 0 {
            self.core.warned |= check.bit();
            self.core.warnings.push(breach().at(self.spot(), check));
        }
    }

    fn raise(&mut self, finding: Finding) -> Step {
        self.core.fault = Some(finding);
        Err(Pause)
    }
}
