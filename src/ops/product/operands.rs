//! The tensors of one product.

use crate::Tensor;

/// They have been checked against the plan.
#[derive(Clone, Copy)]
pub struct Operands<'a> {
    pub a: &'a Tensor,
    pub b: &'a Tensor,
    pub c: &'a Tensor,
    /// What beta multiplies. With a beta of 0 it is A, so that C is not declared as read.
    pub addend: &'a Tensor,
    /// The pages from one matrix of A to the next, and of B. They are 0 for a shared matrix.
    pub batch_pages: [u32; 2],
}
