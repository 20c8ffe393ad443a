//! Runs the `kmr` binary as a user would.

mod check;
mod formats;
mod jobs;
mod matmul;
#[path = "../../../../tests/common/mutate.rs"]
mod mutate;
mod new;
mod numbers;
mod ops;
mod outputs;
#[path = "../../../../tests/common/random.rs"]
mod random;
mod support;
mod usage;
