//! Rules that a card does not enforce, and that a kernel may break there by luck.
//!
//! A check looks at state and not at timing, so it fires on the first run. It reports through
//! [`Call::broke`], and the call then goes on as a card would if the session allows the check's code.

use super::{Call, Frames, NAMES, Pause, Step};
use crate::protocol::{Check, Finding, Mark};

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
    #[allow(dead_code)]
    pub fn and(mut self, Spot { core, kernel, frames }: Spot, text: impl Into<String>) -> Self {
        self.others.push(Mark { core, kernel, frames: frames.to_vec(), text: text.into() });
        self
    }

    /// With no frames, the scheduler adds those of the call that is being made.
    fn finding(self, check: Check, core: u32, kernel: usize, frames: Vec<u32>) -> Finding {
        let first = Mark { core, kernel: kernel as u8, frames, text: self.label };
        Finding {
            code: check.code().into(),
            title: format!("the {} on core {core} {}", NAMES[kernel], self.deed),
            marks: [first].into_iter().chain(self.others).collect(),
            help: self.help,
        }
    }
}

impl Call<'_, '_> {
    /// Whether a check is on.
    #[inline]
    pub(super) fn checks(&self, check: Check) -> bool {
        self.world.settings.allowed & check.bit() == 0
    }

    /// This call, for a later report to mark.
    #[inline]
    #[allow(dead_code)]
    pub(super) fn spot(&self) -> Spot {
        Spot { core: self.core.index, kernel: self.kernel as u8, frames: self.caller.frames() }
    }

    /// This call breaks a rule. That ends the launch, unless the check is switched off.
    #[cold]
    pub(super) fn broke(&mut self, check: Check, breach: Breach) -> Step {
        if !self.checks(check) {
            return Ok(());
        }
        self.core.fault = Some(breach.finding(check, self.core.index, self.kernel, Vec::new()));
        Err(Pause)
    }
}
