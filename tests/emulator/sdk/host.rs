//! The worker process and the compile cache. Where a test needs a host of its own, it runs this
//! binary again as [`child`].

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{self, Child, Stdio},
    thread,
    time::{Duration, Instant},
};

use komorebi::{Command, Error, Format, Kernel, Kernels, Load, Program, ndarray::array};
use test_support::{PATIENCE, call, emulator};

const WRITER: &str = r#"
#include "komorebi/device/km_worker.hpp"
#include "outer.h"
void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        for (volatile uint32_t turn = 0; command.a0; turn = turn + 1) {}
        writer.result(kAnswer);
        return true;
    });
}"#;

fn kernels_in(folder: &Path) {
    fs::create_dir(folder.join("include")).unwrap();
    fs::write(folder.join("writer.cpp"), WRITER).unwrap();
    fs::write(folder.join("include/outer.h"), "#include \"inner.h\"").unwrap();
    fs::write(folder.join("include/inner.h"), "constexpr int kAnswer = 1;").unwrap();
}

/// The processes whose parent is `parent` and that are workers.
fn workers_of(parent: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).unwrap();
    let lists =
        threads.filter_map(|task| fs::read_to_string(task.ok()?.path().join("children")).ok());
    let children: Vec<u32> = lists
        .flat_map(|list| list.split_whitespace().map(|id| id.parse().unwrap()).collect::<Vec<_>>())
        .collect();
    children
        .into_iter()
        .filter(|id| {
            fs::read(format!("/proc/{id}/cmdline"))
                .is_ok_and(|line| line.starts_with(b"komorebi-worker"))
        })
        .collect()
}

/// The state of each of a process's threads, such as `S` for asleep; none once it is gone.
fn thread_states(id: u32) -> Vec<char> {
    let threads = fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
    let stats = threads.filter_map(|task| fs::read_to_string(task.path().join("stat")).ok());
    stats
        .filter_map(|stat| stat.rsplit_once(") ")?.1.chars().next())
        .filter(|state| !"ZX".contains(*state))
        .collect()
}

fn eventually(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came to pass that {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Loads the kernels in `CHILD_FOLDER`, prints their answer, and goes on as `CHILD_THEN` says.
#[test]
#[ignore = "the other tests run it"]
fn child() {
    let Some(folder) = env::var_os("CHILD_FOLDER") else { return };
    let (folder, then) = (Path::new(&folder), env::var("CHILD_THEN").unwrap());
    let program = Program::builder("child")
        .kernels(Kernels::new().file(Kernel::Writer, folder.join("writer.cpp")));
    let program = program.include_dir(folder.join("include")).build().unwrap();
    let session = emulator().open().unwrap();
    let tensor = session.tensor(&[7], Format::I32).unwrap();
    let load = || session.load(Load::new(&program).deadline(Duration::MAX));
    let run = match load() {
        Ok(run) => run,
        Err(error) => return println!("\nsaid: {}: {error}", error.code()),
    };
    println!("\nsaid: {}", call(&run, Command::new(0).result()).unwrap().result().unwrap());
    match then.as_str() {
        "idle" => thread::sleep(PATIENCE),
        "loop" => {
            let error = call(&run, Command::new(0).args([1])).unwrap_err();
            assert!(matches!(error, Error::DeviceLost { .. }), "{error}");
            assert_eq!(tensor.read::<i32, _>().unwrap(), array![7]);
            load().unwrap().stop().unwrap();
        }
        _ => run.stop().unwrap(),
    }
}

/// A running child, and what it has said.
struct Host(Child, BufReader<process::ChildStdout>);

impl Host {
    fn start(folder: &Path, then: &str, variables: &[(&str, &Path)]) -> Self {
        let mut command = process::Command::new(env::current_exe().unwrap());
        command
            .args(["--exact", "sdk::host::child", "--ignored", "--nocapture"])
            .stdout(Stdio::piped());
        command.env("CHILD_FOLDER", folder).env("CHILD_THEN", then).envs(variables.iter().copied());
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    fn said(&mut self) -> String {
        let mut lines = (&mut self.1).lines().map(Result::unwrap);
        lines
            .find_map(|line| line.strip_prefix("said: ").map(String::from))
            .expect("the child failed")
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn an_idle_worker_sleeps_and_any_worker_ends_with_its_host_or_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    kernels_in(folder.path());
    let start = |then| {
        let mut host = Host::start(folder.path(), then, &[]);
        assert_eq!(host.said(), "1");
        let [worker] = workers_of(host.0.id())[..] else { panic!("there should be one worker") };
        let state = if then == "idle" {
            |states: &[char]| states.iter().all(|&s| s == 'S')
        } else {
            |states: &[char]| states.contains(&'R')
        };
        eventually("the worker settles", || state(&thread_states(worker)));
        (host, worker)
    };
    for then in ["idle", "loop"] {
        let (host, worker) = start(then);
        drop(host);
        eventually("the worker ends", || thread_states(worker).is_empty());
    }
    let (mut host, worker) = start("loop");
    assert!(
        process::Command::new("sh")
            .args(["-c", &format!("kill -9 {worker}")])
            .status()
            .unwrap()
            .success()
    );
    assert!(host.0.wait().unwrap().success());
}

#[test]
fn processes_share_a_cache_that_notices_every_edit_and_all_damage() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, cache) = (folder.path(), folder.path().join("the cache"));
    kernels_in(folder);
    let start = || Host::start(folder, "stop", &[("KOMOREBI_CACHE", &cache)]);
    assert_eq!([start(), start()].map(|mut host| host.said()), ["1", "1"]);

    fs::write(folder.join("include/inner.h"), "constexpr int kAnswer = 2;").unwrap();
    assert_eq!(start().said(), "2");
    // This one hides `include/outer.h`, though no file that was read has changed.
    fs::write(folder.join("outer.h"), "constexpr int kAnswer = 3;").unwrap();
    assert_eq!(start().said(), "3");

    let mut folders = vec![cache.clone()];
    while let Some(next) = folders.pop() {
        for path in fs::read_dir(next).unwrap().map(|entry| entry.unwrap().path()) {
            match fs::read(&path) {
                Ok(bytes) => fs::write(&path, &bytes[..bytes.len() / 2]).unwrap(),
                Err(_) => folders.push(path),
            }
        }
    }
    assert_eq!(start().said(), "3");
}

#[test]
fn a_compiler_that_is_missing_or_is_none_is_named() {
    let folder = tempfile::tempdir().unwrap();
    kernels_in(folder.path());
    for (compiler, problem) in
        [("no-such-g++", "was not found; install it"), ("true", "does not work as one")]
    {
        let said = Host::start(folder.path(), "stop", &[("CXX", compiler.as_ref())]).said();
        assert!(
            said.starts_with(&format!("compiler: the C++ compiler `{compiler}` {problem}")),
            "{said}"
        );
    }
}
