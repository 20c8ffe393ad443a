//! What ops check of their operands.

use ndarray::{ArrayViewD, Dimension};

use crate::{Element, Error, Format, Layout, Result, Tensor};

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

/// Refuses an output that has a page in common with one of `others`, with `problem` as the reason.
pub(super) fn check_apart(output: &Tensor, others: &[&Tensor], problem: &str) -> Result<()> {
    if others.iter().any(|other| other.overlaps(output)) {
        return Err(Error::shape(format!("{problem}; give each a tensor of its own")));
    }
    Ok(())
}

/// Refuses an output that has only some of an input's pages, or has them in another order. An op
/// that works in place reads each part just before it writes that same part.
pub(super) fn check_in_place_or_apart(
    input: (&str, &Tensor),
    output: (&str, &Tensor),
) -> Result<()> {
    if input.1.overlaps(output.1) && !input.1.coincides(output.1) {
        let (input, output) = (input.0, output.0);
        return Err(Error::shape(format!(
            "{input} and {output} overlap in part, so {input} would be overwritten before it is \
             read; give the same view for both, or views that are apart"
        )));
    }
    Ok(())
}

/// The rows of a tile of a product's operand, for an operand of `rows` rows.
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

/// Translates the index of a refused value from the packed copy to `array` itself.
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
