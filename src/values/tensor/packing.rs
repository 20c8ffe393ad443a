//! What an op has packed into a tensor. Two packings can give tensors of one shape, so the shape
//! alone cannot tell an op that it was given another's.

use std::fmt;

use super::Tensor;

/// What a tensor that an op made holds. One that a user made has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Packing {
    /// An operator's matrix, as it is.
    Rows,
    /// An operator's matrix of this shape, in panels.
    Panels([usize; 2]),
    /// A contraction's field.
    Field { elements: usize, lx: usize },
}

impl fmt::Display for Packing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rows => write!(f, "a matrix in rows"),
            Self::Panels(shape) => write!(f, "a matrix of shape {shape:?} in panels"),
            Self::Field { elements, lx } => {
                write!(f, "a field of {elements} elements with LX = {lx}")
            }
        }
    }
}

impl Tensor {
    pub(crate) fn packing(&self) -> Option<Packing> {
        self.0.packing.get().copied()
    }

    /// Marks a tensor that has just been made.
    pub(crate) fn packed_as(self, packing: Packing) -> Self {
        self.0.packing.get_or_init(|| packing);
        self
    }
}
