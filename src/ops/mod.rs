//! Ready-made programs, written on the public API alone. Their kernels are in `device-kernels/ops`.
//!
//! An op is a plan for some shapes and formats. Its `run` is the one-line way; its `program` and
//! `command` let it share a run with other ops and with your own handlers.

mod checks;
mod contraction;
mod elementwise;
mod gemv;
mod matmul;
mod operator;
mod plan;
mod records;
mod sources;
mod streaming;
mod tuner;

use checks::{check_cores, check_operand};
pub use contraction::{Contraction, ContractionBuilder, ContractionLaunch};
pub use elementwise::{Elementwise, ElementwiseBuilder};
pub use gemv::{Gemv, GemvBuilder, Weights};
pub use matmul::{
    Matmul, MatmulBuilder,
    problem::{Blocking, Movers},
};
pub use operator::{
    Operator, OperatorBuilder, OperatorLaunch, OperatorMetadata, OperatorMethod, View,
};
pub use plan::{Candidate, Plan, Trial};
pub use tuner::{Aim, Outcome, Progress, Tuner, Tuning, Verdict};
