//! The SDK and the emulator, through the public API.

mod bad_input;
mod callbacks;
mod commands;
mod compiler;
mod determinism;
mod dropped;
mod faults;
mod host;
mod launches;
mod maths;
mod shards;
mod tensors;

use komorebi::{Buffer, Format, Kernel, Program, ProgramBuilder, include_kernels};

/// A program whose handlers tell what the runtime did; see its `handlers.h`.
fn probe() -> ProgramBuilder {
    Program::builder("probe")
        .kernels(include_kernels!("kernels/probe"))
        .buffer(Buffer::tiles(0, 2, Format::U32))
        .page_accessor(Kernel::Reader, 4096)
        .page_accessor(Kernel::Writer, 4096)
}
