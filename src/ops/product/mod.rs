//! Matmul and gemv, which are one op behind two public types. A gemv is a matmul with X as A, the
//! packed and transposed W as B, and the bias in the place of the old C.

mod capacity;
mod families;
mod gemv;
mod gpu;
mod matmul;
mod operands;
mod problem;
mod ranking;
mod reference;
mod tensix;
mod tensix_candidates;
mod vectors;
mod weights;
mod weights_file;

pub use gemv::{Gemv, GemvBuilder};
pub use matmul::{Matmul, MatmulBuilder};
pub use problem::{Blocking, Movers};
pub use weights::Weights;
