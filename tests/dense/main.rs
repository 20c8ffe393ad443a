//! Packing, matmul, gemv, the element-wise ops and the tuner.

#[path = "../common/mod.rs"]
mod common;
mod elementwise;
mod gemv;
mod matmul;
mod packing;
mod precision;
mod reference;
mod tuner;
