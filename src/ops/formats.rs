//! What ops need to know of number formats, and rounding constants to them.

use crate::{Error, Format, Result};

/// The formats that a Tensix computes with.
pub const TENSIX_FLOATS: [Format; 4] = [Format::Bf16, Format::F32, Format::Bfp8, Format::Bfp4];

/// The bits of an element, without block float's shared exponent.
pub fn element_bits(format: Format) -> usize {
    match format.element_bytes() {
        Some(bytes) => 8 * bytes as usize,
        None if format == Format::Bfp4 => 4,
        None => 8,
    }
}

pub fn element_bytes(format: Format) -> usize {
    element_bits(format) / 8
}

/// For an op that works only on `km::Vector`.
pub fn check_f32_or_f64(op: &str, format: Format) -> Result<()> {
    match format {
        Format::F32 | Format::F64 => Ok(()),
        _ => Err(Error::shape(format!("{op} works in f32 or f64, and not in {format}"))),
    }
}

/// The C++ type of f32 or f64.
pub fn cpp_type(format: Format) -> &'static str {
    if format == Format::F32 { "float" } else { "double" }
}

/// The most that rounding to a format changes a value, as a share of that value; or in block float,
/// of the largest that shares its exponent.
pub fn roundoff(format: Format) -> f64 {
    let bits = match format {
        Format::F64 => f64::MANTISSA_DIGITS,
        Format::F32 => f32::MANTISSA_DIGITS,
        Format::Bf16 => 8,
        Format::Bfp8 => 6,
        Format::Bfp4 => 2,
        _ => return 0.0,
    };
    0.5_f64.powi(bits as i32)
}

/// A factor such as alpha, rounded to f32 or f64. It is refused unless it keeps all the digits of
/// that format: a denormal number has fewer, and a card takes it for 0.
pub fn scalar(name: &str, value: f64, format: Format) -> Result<f64> {
    let (rounded, is_normal, range) = match format {
        Format::F64 => (value, value.is_normal(), "2.3e-308 to 1.7e308"),
        _ => ((value as f32).into(), (value as f32).is_normal(), "1.2e-38 to 3.4e38"),
    };
    if is_normal || value == 0.0 {
        return Ok(rounded);
    }
    let problem = format!("in {format}, give 0 or a number whose size is from {range}");
    Err(Error::setting(name, format!("{value:e}"), problem))
}

/// The `(row, column, value)` of one row of the matrix `name`, times `factor`, as the format holds
/// them.
///
/// An entry may underflow beside a larger one, whose rounding loses more. A row that underflows as
/// a whole is refused, as is an entry that is not finite.
pub fn constants(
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
