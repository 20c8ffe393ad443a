//! The SDK and the emulator, through the public API.

mod bad_input;
mod callbacks;
mod commands;
#[path = "../common/mod.rs"]
mod common;
mod compiler;
mod determinism;
mod dropped;
mod edits;
mod faults;
mod handlers;
mod host;
mod launches;
mod manual;
mod maths;
mod tensors;

use komorebi::{
    Buffer, Format, Kernel, Layout, Program, ProgramBuilder, Result, Session, include_kernels,
    ndarray::Ix2,
};

/// A writer for a launch, which stores `value` in the word at its first argument.
fn storing(value: &str) -> String {
    format!(
        "#include \"api/dataflow/dataflow_api.h\"\nvoid kernel_main() {{
            *reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_arg_val<uint32_t>(0)) = {value};\n}}\n"
    )
}

/// Launches a program whose writer is [`storing`], and returns what it stored.
fn stored(session: &Session, program: ProgramBuilder) -> Result<u32> {
    let word = session.zeros_in([1, 1], Format::U32, Layout::Sharded)?;
    session
        .launch(&program.cores(0..1).args(Kernel::Writer, [&word]).build()?, common::PATIENCE)?;
    Ok(word.read::<u32, Ix2>()?[[0, 0]])
}

/// A program whose handlers tell what the runtime did; see its `handlers.h`.
fn probe() -> ProgramBuilder {
    Program::builder("probe")
        .kernels(include_kernels!("kernels/probe"))
        .buffer(Buffer::tiles(0, 2, Format::U32))
        .page_accessor(Kernel::Reader, 4096)
        .page_accessor(Kernel::Writer, 4096)
}
