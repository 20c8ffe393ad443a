//! What the emulator races against. `scripts/benchmark` installs it all.

mod llama;
mod native;
mod openblas;
mod python;

pub use llama::Llama;
pub use native::{Aligned, Peer};
pub use openblas::{Gemm, OpenBlas};
pub use python::{Numpy, gimmik, python};
