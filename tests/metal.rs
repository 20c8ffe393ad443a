//! What the metal target does to a whole process. Each test runs itself again as a child.

use std::{
    env, fs,
    path::Path,
    process::{self, Command},
    time::Duration,
};

use komorebi::{Error, Kernel, Kernels, Program, Result, Session, Target};

fn open() -> Result<Session> {
    Session::builder().target(Target::Metal).open()
}

/// Runs the tests whose names have `filter` in them.
fn child(filter: &str) -> Command {
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--include-ignored", "--nocapture", filter]).env("KOMOREBI_TEST_CHILD", "1");
    child
}

fn is_child() -> bool {
    env::var_os("KOMOREBI_TEST_CHILD").is_some()
}

/// This needs nothing installed.
#[test]
fn with_no_card_and_no_simulator_opening_says_what_to_install() {
    if is_child() {
        let error = open().unwrap_err();
        assert!(matches!(error, Error::Unavailable { target: Target::Metal, .. }), "{error}");
        return println!("{error}");
    }
    let has_card = Path::new("/dev/tenstorrent").exists();
    for simulator in [Some("/no/such/folder")].into_iter().chain((!has_card).then_some(None)) {
        let mut child = child("with_no_card");
        child.env_remove("TT_METAL_SIMULATOR");
        child.envs(simulator.map(|folder| ("TT_METAL_SIMULATOR", folder)));
        let output = child.output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && said.contains("with-metal-simulator"), "{output:?}");
    }
}

#[test]
#[ignore = "needs a card or its simulator"]
fn a_session_leaves_no_trace_in_the_environment_the_output_the_folder_or_the_exit_status() {
    if is_child() {
        let setting = |name| env::var(name).ok();
        drop(open().unwrap());
        assert_eq!(setting("TT_METAL_SLOW_DISPATCH_MODE"), None);
        assert_eq!(setting("TT_METAL_CACHE").unwrap(), "/the/users/own");

        let kernels = Kernels::new().source(Kernel::Writer, "void kernel_main() {}");
        let program = Program::builder("empty").kernels(kernels).cores(0..1).build().unwrap();
        let still_open = open().unwrap();
        still_open.launch(&program, Duration::from_secs(60)).unwrap();
        process::exit(7);
    }
    // tt-metal could not compile in a cache of this name.
    let scratch = tempfile::tempdir().unwrap();
    let [current, cache] = ["current", "my $cache"].map(|name| scratch.path().join(name));
    fs::create_dir(&current).unwrap();
    let mut child = child("leaves_no_trace");
    child.current_dir(&current).env("KOMOREBI_CACHE", cache);
    child.env_remove("TT_METAL_SLOW_DISPATCH_MODE").env("TT_METAL_CACHE", "/the/users/own");
    let output = child.output().unwrap();
    assert_eq!(output.status.code(), Some(7), "{output:?}");
    // The lines of tt-metal's log have bars between their fields.
    assert!(output.stderr.is_empty() && !output.stdout.contains(&b'|'), "{output:?}");
    assert_eq!(fs::read_dir(current).unwrap().count(), 0);
}
