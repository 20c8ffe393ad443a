//! What ops check of their operands and settings.

use std::fmt::Debug;

use ndarray::{ArrayViewD, Dimension};

use super::Candidate;
use crate::{Element, Error, Format, Layout, Result, Session, Tensor};

pub(super) fn check_operand(
    name: &str,
    tensor: &Tensor,
    shape: &[usize],
    format: Format,
    layout: Layout,
) -> Result<()> {
    let found = (tensor.shape(), tensor.format(), tensor.layout());
    if found == (shape, format, layout) {
        return Ok(());
    }
    Err(Error::shape(format!(
        "{name} must be {shape:?} of {format} in `Layout::{layout:?}`, and is {:?} of {} in \
         `Layout::{:?}`",
        found.0, found.1, found.2
    )))
}

/// The rows of a tile of a product's operand, which has so many `rows` itself.
pub(super) fn tile_height(name: &str, rows: usize, layout: Layout) -> Result<u32> {
    match layout {
        Layout::Tile => Ok(32),
        Layout::ShortTile(height @ (1 | 2 | 4 | 8 | 16)) if rows <= height as usize => Ok(height),
        _ => Err(Error::shape(format!(
            "{name} of {rows} rows cannot be in `Layout::{layout:?}`; use `Layout::Tile`, or short \
             tiles that hold all the rows"
        ))),
    }
}

pub(super) fn tile_layout(height: u32) -> Layout {
    if height == 32 { Layout::Tile } else { Layout::ShortTile(height) }
}

/// A factor such as alpha, rounded to f32 or f64. It is refused unless it keeps all the digits of
/// that format: a denormal number has fewer, and a card takes it for 0.
pub(super) fn scalar(name: &str, value: f64, format: Format) -> Result<f64> {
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

/// Gives a value that was refused in a packed copy of `array` its index in the array itself.
pub(super) fn locate_in<T: Element>(mut error: Error, array: ArrayViewD<'_, T>) -> Error {
    if let Error::Unrepresentable { index, value, .. } = &mut error {
        // Only an f64 can be too large for f32 or f64.
        let is_it = |element: &T| bytemuck::bytes_of(element) == value.to_le_bytes();
        if let Some((place, _)) = array.indexed_iter().find(|(_, element)| is_it(element)) {
            *index = place.slice().to_vec();
        }
    }
    error
}

pub(super) fn check_cores(session: &Session, cores: usize) -> Result<()> {
    if (1..=session.cores()).contains(&cores) {
        return Ok(());
    }
    Err(Error::setting("the number of cores", cores, format!("give 1 to {}", session.cores())))
}

/// For a plan that can run only the launches that it offers, on any number of cores.
pub(super) fn check_candidate<L: Debug + PartialEq>(
    session: &Session,
    Candidate { cores, launch, .. }: &Candidate<L>,
    offered: &[L],
) -> Result<()> {
    check_cores(session, *cores)?;
    if offered.contains(launch) {
        return Ok(());
    }
    Err(Error::setting("the launch", format!("{launch:?}"), "take one from this plan's candidates"))
}
