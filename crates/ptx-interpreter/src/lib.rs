//! A test double of the CUDA driver. It interprets PTX on the CPU, lane by lane, so that the `cuda`
//! target's host code and the very text that it would give a GPU can be tested with none.
//!
//! It is not a GPU, and no run on it is a run on one. It takes the liberties that a GPU may take and
//! that are cheap to imitate: warps interleave at random, lanes that part stay apart until they
//! synchronise, and an asynchronous copy lands only when it is waited for. But every access takes
//! effect at once, so it cannot find a missing fence. Its times mean nothing.
//!
//! `scripts/with-ptx-interpreter` lists its settings.

mod arithmetic;
mod collective;
mod decode;
mod driver;
mod grid;
mod memory;
mod parse;
mod settings;
#[cfg(test)]
mod tests;
mod types;
mod warp;
