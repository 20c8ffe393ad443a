//! A session's settings for finding bugs.

use std::{fmt, str::FromStr};

use komorebi_device::{Code, Kind};

use crate::{Error, Result, wording};

/// How the emulator's matrix unit adds. `docs/arithmetic.md` says how far apart the two are.
///
/// [`SessionBuilder`](crate::SessionBuilder) has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Arithmetic {
    /// The card's formats, fidelity bits and register rounding, with sums by fused multiply-add.
    #[default]
    Fast,
    /// The card's matrix unit, bit for bit.
    Exact,
}

impl Arithmetic {
    /// Its name in `KOMOREBI_ARITHMETIC`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Fast => "fast",
            Self::Exact => "exact",
        }
    }
}

impl fmt::Display for Arithmetic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Arithmetic {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let mut all = [Self::Fast, Self::Exact].into_iter();
        all.find(|mode| mode.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| Error::setting("the arithmetic", name, "give `fast` or `exact`"))
    }
}

/// The check with a code, or `all`. `setting` names where the code came from.
pub(crate) fn checks(setting: &str, code: &str) -> Result<Vec<Code>> {
    if code == "all" {
        return Ok(Code::checks().collect());
    }
    Code::checks().find(|check| check.name() == code).map(|check| vec![check]).ok_or_else(|| {
        let codes: Vec<_> = Code::checks().map(Code::name).collect();
        let problem = match wording::closest(code, codes.iter().copied()) {
            _ if Code::named(code).is_some_and(|code| code.kind() != Kind::Compiler) => {
                "kernels cannot go on after that, so it cannot be switched off".into()
            }
            Some(near) => format!("no check has that code; did you mean `{near}`?"),
            None => format!("no check has that code; the codes are {}", codes.join(", ")),
        };
        Error::setting(setting, code, problem)
    })
}

/// Cores as a report writes them: `0-3,7`.
#[derive(Clone, Debug)]
pub(crate) struct CoreList(pub Vec<std::ops::RangeInclusive<usize>>);

impl CoreList {
    pub fn contains(&self, core: usize) -> bool {
        self.0.iter().any(|run| run.contains(&core))
    }
}

impl FromStr for CoreList {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let run = |run: &str| {
            let (first, last) = run.split_once('-').unwrap_or((run, run));
            let run = first.trim().parse().ok()?..=last.trim().parse().ok()?;
            (!run.is_empty()).then_some(run)
        };
        text.split(',').map(run).collect::<Option<_>>().map(Self).ok_or(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_cores_has_numbers_and_rising_runs() {
        let list: CoreList = "0-2, 7".parse().unwrap();
        assert_eq!((0..9).filter(|&core| list.contains(core)).collect::<Vec<_>>(), [0, 1, 2, 7]);
        for bad in ["3-1", "1,,2", "-1", "all"] {
            assert!(bad.parse::<CoreList>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_code_that_is_no_check_is_refused_with_a_reason() {
        let refusal = |code| checks("allow", code).unwrap_err().to_string();
        assert!(refusal("noc_alignmet").ends_with("did you mean `noc-alignment`?"));
        assert!(refusal("crash").ends_with("cannot be switched off"));
        assert!(refusal("zzz").contains("the codes are buffer-overflow"));
    }
}
