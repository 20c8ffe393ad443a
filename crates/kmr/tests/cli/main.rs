//! Runs the `kmr` binary as a user would.

mod jobs;
mod matmul;
mod support;
mod usage;
