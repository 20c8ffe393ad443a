//! Why a file, or an array in it, cannot be read.

use std::io;

use crate::failure::{shown, suggest};

/// The error completes "cannot read FILE: ...".
pub type Parsed<T> = Result<T, String>;

pub fn described(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "it does not exist".into(),
        io::ErrorKind::UnexpectedEof => "it is cut off".into(),
        io::ErrorKind::OutOfMemory => "it is too large for this machine's memory".into(),
        _ => error.to_string(),
    }
}

/// How many of a file's `size` bytes follow a header that claims `length` of them from `start`.
pub fn after_header(size: u64, start: u64, length: u64, limit: u64) -> Parsed<u64> {
    match size.checked_sub(length.saturating_add(start)) {
        None => Err(format!("it is cut off: its header claims {length} bytes, and it has {size}")),
        _ if length > limit => {
            Err(format!("its header has {length} bytes, and the limit is {limit}"))
        }
        Some(held) => Ok(held),
    }
}

/// The array that was asked for, or the only one.
pub fn choose<'a>(names: &[&'a str], wanted: Option<&str>) -> Parsed<&'a str> {
    let hint = |typed| suggest(typed, "arrays", names.iter().copied());
    match (wanted, names) {
        (None, []) => Err("it holds no array".into()),
        (None, [only]) => Ok(only),
        (None, _) => {
            Err(format!("it holds several arrays, so name one as FILE:NAME; {}", hint("")))
        }
        (Some(wanted), _) => (names.iter().copied().find(|&name| name == wanted))
            .ok_or_else(|| format!("it has no array `{}`; {}", shown(wanted), hint(wanted))),
    }
}
