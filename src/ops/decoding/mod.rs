//! The ops of a language model's decoder. They work on one token or on a batch of up to 32, in bf16.

mod arg_max;
mod attention;
mod cache;
mod embedding;
mod fused_gemv;
mod program;
mod rms_norm;
mod rotary;

pub use arg_max::ArgMax;
pub use attention::Attention;
pub use cache::{Heads, KvCache};
pub use embedding::{Embedding, Table};
pub use fused_gemv::{FusedGemv, Fusion};
pub use rms_norm::RmsNorm;
pub use rotary::Rotary;
