//! What the operator and the contraction share: both stream f32 or f64 through L1 once.

use std::{num::NonZero, thread, time::Duration};

use crate::{Error, Format, Result, Session, Target};

/// The bytes of an element, if the format is one of the two.
pub(super) fn element_bytes(op: &str, format: Format) -> Result<usize> {
    match format {
        Format::F32 => Ok(4),
        Format::F64 => Ok(8),
        _ => Err(Error::shape(format!("{op} works in f32 or f64, and not in {format}"))),
    }
}

/// The most that one operation in a format is off, relative to its result.
pub(super) fn roundoff(format: Format) -> f64 {
    (if format == Format::F32 { f32::EPSILON.into() } else { f64::EPSILON }) / 2.0
}

/// The `(row, column, value)` of one row of the matrix `name`, times `factor`, as the format holds
/// them.
///
/// An entry may underflow beside a larger one, whose rounding loses more. A row that underflows as a
/// whole is refused, as is an entry that is not finite.
pub(super) fn constants(
    name: &str,
    entries: &[(usize, usize, f64)],
    factor: f64,
    format: Format,
) -> Result<Vec<f64>> {
    let round = |value: f64| if format == Format::F32 { f64::from(value as f32) } else { value };
    let least = if format == Format::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    let values: Vec<_> = entries.iter().map(|entry| round(factor * entry.2)).collect();
    let underflows = values.iter().all(|value| value.abs() < least);
    let mut pairs = entries.iter().zip(&values);
    let lost = pairs.find(|(entry, value)| !value.is_finite() || (underflows && entry.2 != 0.0));
    let Some(((row, column, entry), _)) = lost else { return Ok(values) };
    let times = if factor == 1.0 { String::new() } else { format!("{factor:e} times ") };
    let wider = if format == Format::F32 && entry.is_finite() { ", or use f64" } else { "" };
    let (kind, all) = if underflows { ("larger", " with all its digits") } else { ("finite", "") };
    Err(Error::shape(format!(
        "entry [{row}, {column}] of {name} is {times}{entry:e}; give a {kind} number that \
         {format} holds{all}{wider}"
    )))
}

/// The core counts worth trying for so many items, the best guess first.
///
/// Vectors on the emulator are quickest on a few cores for each thread, whose buffers then stay in
/// the host's caches.
pub(super) fn core_counts(session: &Session, vectors: bool, items: usize) -> Vec<usize> {
    let all = session.cores().min(items).max(1);
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    let mut counts = match vectors && session.target() == Target::Emulator {
        true => vec![4 * threads, 2 * threads, threads],
        false => vec![all],
    };
    counts.iter_mut().for_each(|count| *count = all.min(*count));
    counts.dedup();
    counts
}

/// A time within which so many multiply-adds surely end, on any target.
pub(super) fn patience(operations: usize) -> Duration {
    Duration::from_secs(60) + Duration::from_micros(operations as u64 / 4)
}

/// A repeatable number from -1 to 1 that f32 holds exactly, with all of its bits in use.
pub(super) fn sample(index: usize) -> f64 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    (mixed >> 40) as f64 / f64::from(1 << 23) - 1.0
}
