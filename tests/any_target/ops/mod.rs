//! The ops and their tuner, against references on the host.

mod contraction;
mod decoding;
mod elementwise;
mod exact;
mod fields;
mod gemv;
mod helmholtz;
mod matmul;
mod operator;
mod packing;
mod precision;
mod reference;
mod shapes;
mod solver;
mod tuner;
mod views;
