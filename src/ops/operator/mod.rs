//! Kernels specialised to a small constant matrix. `device-kernels/ops/operator/handlers.h`
//! explains how the work is cut up.

mod builder;
mod launch;
mod operands;
mod plan;
mod problem;
mod reference;
mod schedule;
mod source;
mod sparse;

pub use builder::OperatorBuilder;
pub use operands::View;
pub use plan::{Operator, OperatorMetadata};
pub use problem::{OperatorLaunch, OperatorMethod};
