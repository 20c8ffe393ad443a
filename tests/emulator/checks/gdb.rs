//! The recipe of `docs/debugging.md`.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use test_support::{line_of, repository};

use super::cases::{emulator, input, launch};

const NAME: &str = "checks::gdb::a_breakpoint_stops_the_chosen_core_alone_and_shows_its_variables";

#[test]
fn a_breakpoint_stops_the_chosen_core_alone_and_shows_its_variables() {
    // The test runs itself again, as the program that is debugged.
    if env::var_os("KOMOREBI_GDB").is_some() {
        return assert_eq!(launch(&emulator().open().unwrap(), "partition", 4).unwrap().0, input());
    }
    if Command::new("gdb").arg("--version").output().is_err() {
        assert!(env::var_os("CI").is_none(), "install gdb");
        return eprintln!("skipped: there is no gdb");
    }
    let mut host = Command::new(env::current_exe().unwrap());
    host.args(["--exact", NAME]).env("KOMOREBI_GDB", "2");
    let mut host = host.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut request = String::new();
    BufReader::new(host.stderr.as_mut().unwrap()).read_line(&mut request).unwrap();
    let script = request.split('\'').nth(1).unwrap_or_else(|| panic!("{request}"));

    let source =
        fs::read_to_string(repository("tests/emulator/checks/kernels/plain/reader.cpp")).unwrap();
    let line = line_of(&source, "index < mine.start + mine.len") + 3;
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch", "-iex", "set debuginfod enabled off", "-x", script]);
    for step in [
        &format!("break reader.cpp:{line}"),
        "continue",
        "print index",
        "x/1xh km_context.l1 + page",
        "bt",
        "continue",
    ] {
        gdb.args(["-ex", step]);
    }
    let gdb = gdb.output().unwrap();
    let [said, errors] = [gdb.stdout, gdb.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    // Of five tiles on four cores, core 2 has the fourth alone. That starts with 60.
    let stopped = said.contains("$1 = 3\n")
        && said.contains("\t0x4270")
        && said.matches("Breakpoint 1,").count() == 1;
    if !stopped {
        host.kill().unwrap();
    }
    let host = host.wait_with_output().unwrap();
    assert!(stopped && said.contains("kernel_main"), "{said}{errors}");
    assert!(host.status.success(), "{}", String::from_utf8_lossy(&host.stdout));
}
