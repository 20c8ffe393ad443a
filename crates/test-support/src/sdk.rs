//! Sessions and small programs for the tests of the SDK.

use std::time::Duration;

use komorebi::{
    Command, Event, Format, Kernel, Layout, ProgramBuilder, Result, Run, Session, SessionBuilder,
    Target, ndarray::Ix2,
};

/// A timeout that a correct test never reaches, however slow the machine.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// The emulator, whatever the environment names.
pub fn emulator() -> SessionBuilder {
    Session::builder().target(Target::Emulator).timeout(PATIENCE)
}

/// The target that the environment names.
pub fn any_target() -> SessionBuilder {
    Session::builder().timeout(PATIENCE)
}

/// Submits a command and waits for it.
pub fn call(run: &Run, command: Command) -> Result<Event> {
    run.wait(run.submit(command)?, PATIENCE)
}

/// A writer for a launch, which stores `value` in the word at its first argument.
pub fn storing(value: &str) -> String {
    format!(
        "#include \"api/dataflow/dataflow_api.h\"\nvoid kernel_main() {{
            *reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_arg_val<uint32_t>(0)) = {value};\n}}\n"
    )
}

/// Launches a program whose writer is [`storing`], and returns what it stored.
pub fn stored(session: &Session, program: ProgramBuilder) -> Result<u32> {
    let word = session.zeros_in([1, 1], Format::U32, Layout::Sharded)?;
    session.launch(&program.cores(0..1).args(Kernel::Writer, [&word]).build()?, PATIENCE)?;
    Ok(word.read::<u32, Ix2>()?[[0, 0]])
}
