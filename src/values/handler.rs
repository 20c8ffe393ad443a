//! Names a handler.

use std::fmt;

/// A handler, by its name or by its number. Number 0 needs no name, and reaches the kernels like
/// any other.
///
/// ```
/// use komorebi::Handler;
///
/// assert_eq!(Handler::from("add"), Handler::Name("add".into()));
/// assert_eq!(Handler::from(1), Handler::Number(1));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Handler {
    /// As `handlers.h` has it, in snake case: `sum_tiles` for `kHandlerSumTiles`.
    Name(String),
    /// From 0 to 239.
    Number(u32),
}

impl From<&str> for Handler {
    fn from(name: &str) -> Self {
        name.to_owned().into()
    }
}

impl From<String> for Handler {
    fn from(name: String) -> Self {
        Self::Name(name)
    }
}

impl From<u32> for Handler {
    fn from(number: u32) -> Self {
        Self::Number(number)
    }
}

impl fmt::Display for Handler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Number(number) => number.fmt(f),
        }
    }
}
