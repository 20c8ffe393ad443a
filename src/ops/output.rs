//! The tensor that an op writes, before it has any memory.

use crate::{Format, Layout, Result, Session, Tensor, values::tensor::Packing};

/// Describes what a plan's `output` makes.
#[derive(Clone, Debug)]
pub struct Output {
    pub(crate) shape: Vec<usize>,
    pub(crate) format: Format,
    pub(crate) layout: Layout,
    pub(crate) packing: Option<Packing>,
}

impl Output {
    /// Has `allocate` make a tensor of this shape, format and layout, and marks it with the packing.
    pub(crate) fn make(
        &self,
        allocate: impl FnOnce(&[usize], Format, Layout) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let tensor = allocate(&self.shape, self.format, self.layout)?;
        Ok(self.packing.into_iter().fold(tensor, Tensor::packed_as))
    }

    pub(crate) fn zeros(&self, session: &Session) -> Result<Tensor> {
        self.make(|shape, format, layout| session.zeros_in(shape, format, layout))
    }
}
