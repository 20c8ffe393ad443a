//! The tensor contractions of spectral elements. `device-kernels/ops/contraction/handlers.h`
//! explains how the work is cut up.

mod blocks;
mod gpu;
mod launch;
mod plan;
mod problem;
mod reference;

pub use plan::{Contraction, ContractionBuilder};
pub use problem::ContractionLaunch;
