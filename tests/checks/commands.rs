//! What can go wrong between commands.

use komorebi::{Buffer, Command, Format, Kernel, Program, Result, Run, Tensor};

use crate::{
    cases::{assert_snapshot, emulator},
    common::{PATIENCE, call, repository},
};

fn load() -> (Run, Tensor) {
    let session = emulator().open().unwrap();
    let tensor = session.zeros([32, 32], Format::Bf16).unwrap();
    let program = Program::builder("commands")
        .kernels(repository("tests/checks/kernels/commands"))
        .buffer(Buffer::tiles(0, 1, Format::Bf16))
        .buffer(Buffer::tiles(1, 1, Format::Bf16))
        .buffer(Buffer::tiles(2, 2, Format::Bf16))
        .accessor(Kernel::Reader, &tensor)
        .accessor(Kernel::Writer, &tensor);
    (session.load(&program.build().unwrap()).unwrap(), tensor)
}

/// A command for one core, on one half of the page.
fn command(handler: &str, core: usize, tensor: &Tensor, half: u32) -> Command {
    Command::new(handler).cores(core..core + 1).args((tensor, half * 1024, 1024))
}

fn both(run: &Run, first: Command, second: Command) -> Result<()> {
    let handles = [run.submit(first)?, run.submit(second)?];
    handles.into_iter().try_for_each(|handle| run.wait(handle, PATIENCE).map(drop))
}

#[test]
fn two_unordered_commands_cannot_write_and_read_the_same_bytes() {
    for (name, first, second, core) in [
        ("read_after_write", "write", "read", 1),
        ("write_after_read", "read", "write", 1),
        ("reader_runs_ahead", "write", "read", 0),
    ] {
        let (run, tensor) = load();
        let raced = both(&run, command(first, 0, &tensor, 0), command(second, core, &tensor, 0));
        assert_snapshot(name, "dram-race", raced.expect_err(name).report().unwrap());
    }
}

#[test]
fn commands_that_are_ordered_or_use_other_bytes_or_only_read_do_not_race() {
    let (run, tensor) = load();
    let command = |handler, core, half| command(handler, core, &tensor, half);
    call(&run, command("write", 0, 0)).unwrap();
    both(&run, command("read", 1, 0), command("read", 2, 0)).unwrap();
    both(&run, command("write", 0, 0), command("read", 1, 1)).unwrap();
    both(&run, command("write", 0, 0).exclusive(), command("read", 0, 0)).unwrap();
    let written = run.submit(command("write", 0, 0)).unwrap();
    call(&run, command("read", 1, 0).after(written)).unwrap();
    run.stop().unwrap();
}

#[test]
fn a_reader_cannot_end_a_command_with_a_write_to_dram_unfinished() {
    let (run, tensor) = load();
    let error = call(&run, command("write_from_reader", 0, &tensor, 0)).unwrap_err();
    assert_snapshot("write_from_reader", "noc-unfinished", error.report().unwrap());
}

#[test]
fn a_deadlock_in_a_command_says_that_the_producer_has_finished_it() {
    let (run, _) = load();
    let error = call(&run, Command::new("starve").cores(0..8)).unwrap_err();
    assert_snapshot("starve", "deadlock", error.report().unwrap());
}
