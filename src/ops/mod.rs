//! Ready-made programs, written on the public API. Their kernels are in `device-kernels/ops`.
//!
//! An op is a plan for some shapes and formats. Its `run` is the one-line way; its `program` and
//! `command` let it share a run with other ops and with your own handlers. The ops of a
//! language model's decoder, such as [`Attention`], have only those two. They, [`Fields`] and
//! [`GatherScatter`] have nothing to tune.

mod checks;
mod contraction;
mod decoding;
mod elementwise;
mod field;
mod formats;
mod operator;
mod output;
mod plan;
mod product;
mod resources;
mod samples;
mod skeleton;
mod tuner;

pub use contraction::{
    Contraction, ContractionBuilder, ContractionLaunch, Factors, Helmholtz, HelmholtzBuilder,
};
pub use decoding::{
    ArgMax, Attention, Embedding, FusedGemv, Fusion, Heads, KvCache, RmsNorm, Rotary, Table,
};
pub use elementwise::{Elementwise, ElementwiseBuilder};
pub use field::{
    Coefficient, FieldLayout, Fields, FieldsBuilder, GatherScatter, GatherScatterBuilder,
};
pub use operator::{
    Operator, OperatorBuilder, OperatorLaunch, OperatorMetadata, OperatorMethod, View,
};
pub use plan::{Candidate, Plan, Trial};
pub use product::{Blocking, Gemv, GemvBuilder, Matmul, MatmulBuilder, Movers, Weights};
pub use tuner::{Aim, Outcome, Progress, Tuner, Tuning, Verdict};
