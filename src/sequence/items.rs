//! What a sequence has recorded.

use crate::{Command, run::Step};

/// A constant, or the number of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Constant(u32),
    Register(u32),
}

impl Source {
    /// A loop with such a count may have no rounds.
    pub fn may_be_zero(self) -> bool {
        !matches!(self, Self::Constant(1..))
    }
}

/// A step.
#[derive(Debug)]
pub(super) struct Call {
    pub command: Command,
    pub step: Step,
    /// A bit for each register among its arguments.
    pub reads: u32,
    pub result: Option<u32>,
}

/// The value at which a loop ends.
#[derive(Clone, Copy, Debug)]
pub(super) struct Until {
    pub register: u32,
    pub value: u32,
    /// Then any bits but 0 are true.
    pub is_bool: bool,
}

/// Added to a loop's counter when it ends on its value.
pub(super) const ENDED_ON_VALUE: u32 = 1 << 31;

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "most items are calls")]
pub(super) enum Item {
    Call(Call),
    Add {
        to: u32,
        amount: Source,
    },
    Set {
        to: u32,
        value: Source,
    },
    Barrier {
        report: Option<u32>,
    },
    /// The start of a loop, whose `End` follows its body.
    Begin {
        counter: u32,
        count: Source,
    },
    End {
        until: Option<Until>,
    },
}

impl Item {
    /// The scalar that it changes.
    pub fn written(&self) -> Option<u32> {
        match *self {
            Self::Call(Call { result, .. }) => result,
            Self::Add { to, .. } | Self::Set { to, .. } => Some(to),
            Self::Barrier { .. } | Self::Begin { .. } | Self::End { .. } => None,
        }
    }
}
