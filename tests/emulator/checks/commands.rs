//! What can go wrong between commands.

use std::time::Duration;

use komorebi::{Buffer, Command, Format, Kernel, Load, Program, Result, Run, Tensor, Thread};
use test_support::{PATIENCE, call, repository};

use super::cases::{assert_snapshot, emulator};

fn load() -> (Run, Tensor) {
    load_with_deadline(Duration::from_secs(1))
}

fn load_with_deadline(deadline: Duration) -> (Run, Tensor) {
    let session = emulator().open().unwrap();
    let tensor = session.zeros([32, 32], Format::Bf16).unwrap();
    (session.load(Load::new(&program(&tensor)).deadline(deadline)).unwrap(), tensor)
}

fn program(tensor: &Tensor) -> Program {
    let program = Program::builder("commands")
        .kernels(repository("tests/emulator/checks/kernels/commands"))
        .buffer(Buffer::tiles(0, 1, Format::Bf16))
        .buffer(Buffer::tiles(1, 1, Format::Bf16))
        .buffer(Buffer::tiles(2, 2, Format::Bf16))
        .accessor(Kernel::Reader, tensor)
        .accessor(Kernel::Writer, tensor);
    program.build().unwrap()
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

#[test]
fn a_loop_that_never_ends_is_shown_at_the_deadline() {
    let (run, _) = load_with_deadline(Duration::from_micros(100));
    let error = call(&run, Command::new("spin").cores(2..4)).unwrap_err();
    assert_snapshot("deadline", "deadline", error.report().unwrap());
}

#[test]
fn a_wait_that_runs_out_shows_the_loop_and_leaves_the_other_cores_usable() {
    let (run, tensor) = load();
    let spinning = run.submit(Command::new("spin").cores(2..3)).unwrap();
    // Core 2 gets its command first, so it is in the loop once this one has ended.
    call(&run, command("write", 7, &tensor, 0)).unwrap();
    let error = run.wait(spinning, Duration::from_micros(100)).unwrap_err();
    assert_snapshot("timeout", "timeout", error.report().unwrap());
    call(&run, command("read", 7, &tensor, 0)).unwrap();
}

#[test]
fn a_wait_that_can_never_succeed_gives_up_at_once() {
    let (run, _) = load();
    let error = call(&run, Command::new("reserve_too_many").cores(1..2)).unwrap_err();
    assert_snapshot("gave_up", "gave-up", error.report().unwrap());
}

#[test]
fn a_thread_that_never_returns_is_shown_at_its_deadline() {
    let session = emulator().open().unwrap();
    let tensor = session.zeros([32, 32], Format::Bf16).unwrap();
    let thread = Thread::new(repository("tests/emulator/checks/kernels"), "thread.c").clusters([1]);
    let thread = thread.deadline(Duration::from_micros(100));
    let run = session.load(Load::new(&program(&tensor)).thread(thread)).unwrap();
    let error = run.thread_result(1, PATIENCE).unwrap_err();
    assert_snapshot("thread_deadline", "thread-deadline", error.report().unwrap());
}
