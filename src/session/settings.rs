//! Parsing the settings that are given by name: the target, the arithmetic, and checks to switch off.

use std::{fmt, str::FromStr};

use komorebi_device::{Code, Kind};

use crate::{Error, Result, Target, base::text};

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

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|target| target.name().eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| Error::setting("the target", name, known_targets()))
    }
}

pub(super) fn known_targets() -> String {
    let names: Vec<_> = Target::ALL.iter().map(|target| target.name()).collect();
    format!("the targets are {}", names.join(", "))
}

/// The check that has this code, or every check for `all`. An error names `setting`.
pub(crate) fn checks(setting: &str, code: &str) -> Result<Vec<Code>> {
    if code == "all" {
        return Ok(Code::checks().collect());
    }
    Code::checks().find(|check| check.name() == code).map(|check| vec![check]).ok_or_else(|| {
        let codes: Vec<_> = Code::checks().map(Code::name).collect();
        let problem = match text::closest(code, codes.iter().copied()) {
            _ if Code::named(code).is_some_and(|code| code.kind() != Kind::Compiler) => {
                "kernels cannot go on after that, so it cannot be switched off".into()
            }
            Some(near) => format!("no check has that code; did you mean `{near}`?"),
            None => format!("no check has that code; the codes are {}", codes.join(", ")),
        };
        Error::setting(setting, code, problem)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_that_is_no_check_is_refused_with_a_reason() {
        let refusal = |code| checks("allow", code).unwrap_err().to_string();
        assert!(refusal("noc_alignmet").ends_with("did you mean `noc-alignment`?"));
        assert!(refusal("crash").ends_with("cannot be switched off"));
        assert!(refusal("zzz").contains("the codes are buffer-overflow"));
    }
}
