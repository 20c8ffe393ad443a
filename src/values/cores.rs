//! Ranges of cores, and checking them.

use std::ops::Range;

use crate::{Error, Result};

/// A range of cores as the user gave it, in any integer type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cores(Range<i64>);

impl Cores {
    pub fn new<N: TryInto<i64>>(range: Range<N>) -> Self {
        let number = |number: N| number.try_into().unwrap_or(i64::MAX);
        Self(number(range.start)..number(range.end))
    }

    pub fn range(&self) -> Range<i64> {
        self.0.clone()
    }

    /// Checks a range against the `available` cores. `None` stands for all of them.
    pub fn within(
        given: Option<&Self>,
        available: u32,
        what: &dyn Fn() -> String,
    ) -> Result<Range<u32>> {
        let Some(Self(cores)) = given else { return Ok(0..available) };
        if cores.start < 0 || cores.is_empty() || cores.end > available.into() {
            return Err(Error::BadGroup { what: what(), cores: cores.clone(), available });
        }
        Ok(cores.start as u32..cores.end as u32)
    }
}
