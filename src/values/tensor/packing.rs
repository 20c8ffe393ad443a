//! What an op has packed into a tensor. Different packings can give the same shape, so an op checks this to refuse a tensor that was packed for another.

use std::fmt;

/// How an op arranged the data in a tensor. A tensor that a user made has no packing.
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
