//! Running a test in a process of its own, and looking at processes.

use std::{
    env, fs,
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use test_support::PATIENCE;

const CHILD: &str = "STRESS_CHILD";

/// Whether this process was started by [`again`].
pub fn is_child() -> bool {
    env::var_os(CHILD).is_some()
}

/// Runs the calling test again, after the words of `wrapper`.
pub fn again(wrapper: &[&str]) -> Command {
    let mut command = Command::new("env");
    command.args(wrapper).arg(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
    command.env(CHILD, "1").stdout(Stdio::null());
    command
}

/// A child that does not outlive its test.
pub struct Host(pub Child);

impl Host {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    /// It neither fails, crashes nor hangs.
    pub fn succeeds(mut self) {
        eventually("the host ends", || self.0.try_wait().unwrap().is_some());
        let status = self.0.wait().unwrap();
        assert!(status.success(), "{status}");
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Runs a test's body where no other test has memory, descriptors or children.
pub fn alone(variables: &[(&str, &str)], body: impl FnOnce()) {
    if !is_child() {
        return Host::start(again(&[]).envs(variables.iter().copied())).succeeds();
    }
    body();
    assert_eq!(children(), [0_u32; 0], "a process is left behind");
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < 3 * PATIENCE, "it never came to pass that {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// The names in a folder; none if it does not exist.
pub fn names(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().into_string().unwrap()).collect()
}

/// Empty once the process has gone.
pub fn about(id: impl std::fmt::Display, file: &str) -> String {
    fs::read_to_string(format!("/proc/{id}/{file}")).unwrap_or_default()
}

/// This process's children, those that have ended and were not waited for included.
pub fn children() -> Vec<u32> {
    let tasks = names("/proc/self/task").into_iter();
    let lists: String = tasks.map(|task| about("self", &format!("task/{task}/children"))).collect();
    lists.split_whitespace().map(|id| id.parse().unwrap()).collect()
}

pub fn worker() -> Option<u32> {
    children().into_iter().find(|id| about(id, "cmdline").starts_with("komorebi-worker"))
}

/// Whether any process of a process group is alive.
pub fn group_lives(group: u32) -> bool {
    names("/proc").iter().any(|id| {
        let stat = about(id, "stat");
        let fields: Vec<_> = stat.rsplit(") ").next().unwrap().split(' ').collect();
        matches!(fields[..], [state, _, own, ..] if state != "Z" && own == group.to_string())
    })
}

/// How many processes have this path on their command lines.
pub fn running_on(path: &Path) -> usize {
    let path = path.to_str().unwrap();
    names("/proc").iter().filter(|id| about(id, "cmdline").contains(path)).count()
}
