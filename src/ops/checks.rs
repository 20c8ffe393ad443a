//! What ops check of their operands and settings.

use crate::{Error, Format, Layout, Result, Session, Tensor};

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

pub(super) fn check_cores(session: &Session, cores: usize) -> Result<()> {
    if (1..=session.cores()).contains(&cores) {
        return Ok(());
    }
    Err(Error::setting("an op's core count", cores, format!("give 1 to {}", session.cores())))
}
