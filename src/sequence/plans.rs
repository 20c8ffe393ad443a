//! The plans that a sequence has made, so that steps of one kind are planned once.

use std::collections::HashMap;

use crate::{
    Result, Tensor,
    ops::{Elementwise, Gemv, Matmul},
};

/// Each is found by a description of their operands.
#[derive(Debug, Default)]
pub(super) struct Plans {
    pub matmuls: HashMap<String, Matmul>,
    pub gemvs: HashMap<String, Gemv>,
    pub elementwise: HashMap<String, Elementwise>,
}

pub(super) fn kind(tensor: &Tensor) -> String {
    format!("{:?}", (tensor.shape(), tensor.format(), tensor.layout(), tensor.packing()))
}

pub(super) fn planned<P: Clone>(
    plans: &mut HashMap<String, P>,
    key: String,
    plan: impl FnOnce() -> Result<P>,
) -> Result<P> {
    if let Some(known) = plans.get(&key) {
        return Ok(known.clone());
    }
    Ok(plans.entry(key).or_insert(plan()?).clone())
}
