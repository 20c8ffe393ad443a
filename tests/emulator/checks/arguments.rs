//! Kernels that break what their typed arguments declare, or what sharing cores asks of them.

use komorebi::{Buffer, Command, Format, Load, Program, Result, Session};
use test_support::{call, repository};

use super::cases::{assert_snapshot, emulator};

komorebi::handlers!("kernels/arguments/handlers.h");

fn program(name: &str) -> Program {
    let program = Program::builder(name)
        .kernels(repository("tests/emulator/checks/kernels/arguments"))
        .buffer(Buffer::tiles(0, 1, Format::Bf16))
        .buffer(Buffer::tiles(1, 1, Format::Bf16));
    program.build().unwrap()
}

/// Writes a page of one half of a tensor of four pages.
fn write(session: &Session, page: u32, to_source: bool) -> Result<()> {
    let [result, source] = session.zeros([128, 32], Format::Bf16)?.split(0, [64, 64])?;
    let run = session.load(&program("arguments"))?;
    run.call(Write { source: &source, result: &result, page, to_source }.on(0..1)).map(drop)
}

#[test]
fn a_write_through_an_input_is_reported_unless_that_check_is_off() {
    let error = write(&emulator().open().unwrap(), 1, true).unwrap_err();
    assert_snapshot("writes_input", "read-only", error.report().unwrap());
    write(&emulator().allow("read-only").open().unwrap(), 1, true).unwrap();
}

#[test]
fn a_page_past_a_views_end_is_reported_although_its_tensor_has_it() {
    let session = emulator().open().unwrap();
    write(&session, 1, false).unwrap();
    let error = write(&session, 2, false).unwrap_err();
    assert_snapshot("past_a_view", "noc-address", error.report().unwrap());
}

#[test]
fn asking_for_typed_arguments_that_a_command_lacks_gives_up() {
    let run = emulator().open().unwrap().load(&program("arguments")).unwrap();
    let error = call(&run, Command::new("untyped").cores(0..1)).unwrap_err();
    assert_snapshot("no_arguments", "gave-up", error.report().unwrap());
}

#[test]
fn an_emit_cannot_leave_its_group_where_programs_share_cores() {
    let (first, second) = (program("first"), program("second"));
    let run = emulator().open().unwrap().load(Load::new(&first).and(&second)).unwrap();
    let emit = Command::new("emit").program(&first).cores(0..1).args([3]).exclusive();
    assert_snapshot("emit_off_group", "gave-up", call(&run, emit).unwrap_err().report().unwrap());
}
