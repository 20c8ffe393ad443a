//! Hosts in awkward surroundings: closed pipes, job control, low limits, and a compiler's flags.

use std::{
    env, fs, io,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::Path,
    process::Stdio,
    thread,
    time::Duration,
};

use komorebi::{
    Command, Format, Grid, Kernel, Kernels, Layout, Load, Program, Result, Session, Thread,
    ndarray::{Array2, Ix2},
    ops::{Gemv, Matmul, Weights},
};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process_group, setrlimit};
use test_support::{PATIENCE, emulator};

use super::{
    cycle,
    processes::{Host, again, alone, eventually, is_child, names, running_on},
    session,
};

fn writer(source: &str) -> Program {
    let kernels = Kernels::new().source(Kernel::Writer, source);
    Program::builder("p").kernels(kernels).cores(0..1).build().unwrap()
}

#[test]
fn prints_and_warnings_into_a_closed_pipe_do_no_harm() {
    if !is_child() {
        return Host::start(&mut again(&[])).succeeds();
    }
    let program =
        writer("#include \"api/debug/dprint.h\"\nvoid kernel_main() { DPRINT(\"a\\n\"); }");
    let kept = [rustix::io::dup(io::stdout()), rustix::io::dup(io::stderr())].map(Result::unwrap);
    let (_, pipe) = io::pipe().unwrap();
    rustix::stdio::dup2_stdout(&pipe).and_then(|()| rustix::stdio::dup2_stderr(&pipe)).unwrap();
    let session = session();
    let launched = [(); 3].map(|()| session.launch(&program, PATIENCE).map(drop));
    // This is a warning, or under `-Werror` an error.
    let _ = session.compile(&writer("#warning unheard\nvoid kernel_main() {}"));
    rustix::stdio::dup2_stdout(&kept[0])
        .and_then(|()| rustix::stdio::dup2_stderr(&kept[1]))
        .unwrap();
    launched.into_iter().for_each(Result::unwrap);
}

#[test]
fn the_compilers_warnings_are_shown_once_a_session_also_from_the_cache() {
    if !is_child() {
        let output = again(&[]).env("KOMOREBI_CXXFLAGS", "").output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{errors}");
        return assert_eq!(errors.matches("warning[compiler-warning]").count(), 4, "{errors}");
    }
    let kernel = "#include \"shared.h\"\n#include \"komorebi/device/km_worker.hpp\"
        void kernel_main() { *(volatile uint32_t*)get_write_ptr(0) = (uint32_t)&kSmall; }";
    let kernels = Kernels::new().movement_source(kernel);
    let kernels = kernels.header("shared.h", "\nconst unsigned char kSmall = 300;");
    let program = Program::builder("p").kernels(kernels).build().unwrap();
    let thread = Thread::source("int kmx_main(int core) {\n    return 1 << 40;\n}");
    for session in [session(), session()] {
        for _ in 0..2 {
            session.check(Load::new(&program).thread(thread.clone())).unwrap().compile().unwrap();
        }
        let place = |report: &komorebi::Report| report.labels[0].site.as_ref().unwrap().to_string();
        let places: Vec<_> = session.warnings().iter().map(place).collect();
        assert_eq!(places, ["thread.c:2", "shared.h:2"]);
    }
}

#[test]
fn a_host_that_ignores_sigchld_compiles_and_runs() {
    if !is_child() {
        return Host::start(&mut again(&["--ignore-signal=CHLD"])).succeeds();
    }
    let session = session();
    cycle(&session).unwrap();
    let error = session.compile(&writer("void kernel_main() { missing(); }")).unwrap_err();
    assert!(error.to_string().contains("'missing' was not declared"), "{error}");
}

#[test]
fn under_any_limit_on_descriptors_a_run_works_or_names_the_limit() {
    alone(&[], || {
        cycle(&session()).unwrap();
        let attempt = |limit| {
            let before = getrlimit(Resource::Nofile);
            setrlimit(Resource::Nofile, Rlimit { current: Some(limit), ..before }).unwrap();
            let result = emulator().grid(Grid::new(2, 2)).open().and_then(|it| cycle(&it));
            setrlimit(Resource::Nofile, before).unwrap();
            result
                .inspect_err(|error| assert!(error.to_string().contains("`ulimit -n`"), "{error}"))
        };
        let enough = (3..=24).find(|&limit| attempt(limit).is_ok());
        assert!(enough.is_some_and(|limit| limit > 3), "{enough:?}");
    });
}

#[test]
fn time_for_which_the_host_is_stopped_counts_towards_no_timeout() {
    const TIMEOUT: Duration = Duration::from_secs(3);
    let program = writer(
        "#include \"api/debug/dprint.h\"\n#include \"komorebi/device/km_worker.hpp\"
        void kernel_main() {
            km::Writer writer;
            writer.run([&](const km_command_t&) {
                DPRINT(\"begun\\n\");
                for (volatile uint32_t turn = 0; turn < 4000000; turn = turn + 1) {}
                return true;
            });
        }",
    );
    if is_child() {
        let stop =
            |_, _, _: &str| kill_process_group(rustix::process::getpid(), Signal::STOP).unwrap();
        let run =
            emulator().grid(Grid::new(1, 1)).on_print(stop).open().unwrap().load(&program).unwrap();
        run.wait(run.submit(Command::new(1)).unwrap(), TIMEOUT).unwrap();
        return;
    }
    let host = Host::start(again(&[]).process_group(0));
    let stat = || super::processes::about(host.0.id(), "stat");
    eventually("it stops itself", || stat().contains(") T "));
    thread::sleep(TIMEOUT);
    kill_process_group(Pid::from_child(&host.0), Signal::CONT).unwrap();
    host.succeeds();
}

/// A kernel whose preprocessing would take years.
fn endless(folder: &Path) -> Program {
    let source = "#if __INCLUDE_LEVEL__ < 60\n#include __FILE__\n#include __FILE__\n#endif\n";
    fs::write(folder.join("reader.cpp"), source).unwrap();
    Program::builder("endless").kernels(folder).build().unwrap()
}

#[test]
fn a_compile_that_never_ends_is_stopped_at_the_timeout() {
    let folder = tempfile::tempdir().unwrap();
    let session = emulator().timeout(Duration::from_millis(300)).open().unwrap();
    let error = session.compile(&endless(folder.path())).unwrap_err().to_string();
    assert!(
        error.contains("did not finish reader.cpp") && error.contains("`SessionBuilder::timeout`")
    );
    eventually("the compiler ends", || running_on(folder.path()) == 0);
}

#[test]
fn a_compile_ends_with_a_host_that_is_killed() {
    if let Some(folder) = env::var_os("FOLDER").filter(|_| is_child()) {
        return session().compile(&endless(folder.as_ref())).unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let host = Host::start(again(&[]).env("FOLDER", folder.path()));
    eventually("the supervisor, g++ and cc1plus run", || running_on(folder.path()) >= 3);
    drop(host);
    eventually("they end", || running_on(folder.path()) == 0);
}

/// Runs the calling test again in a new folder, where `g++` logs its calls to `log/`.
fn with_flags(flags: &str, files: &[(&str, &str)]) {
    let folder = tempfile::tempdir().unwrap();
    let script = ("log/g++", "#!/bin/sh\nmktemp log/call.XXXXXX >/dev/null\nexec g++ \"$@\"\n");
    for (name, text) in files.iter().chain([&script]) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, text)).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o700)).unwrap();
    }
    let mut command = again(&[]);
    command
        .env("CXX", folder.path().join(script.0))
        .env("KOMOREBI_CACHE", folder.path().join("cache"));
    Host::start(command.current_dir(&folder).env("KOMOREBI_CXXFLAGS", flags).stdin(Stdio::null()))
        .succeeds();
}

/// The `VALUE` that a kernel sees after these lines.
fn value(session: &Session, lines: &str) -> Result<u32> {
    let source =
        format!("{lines}\nvoid kernel_main() {{ *(uint32_t*)get_arg_val<uint32_t>(0) = VALUE; }}");
    let word = session.zeros_in([1, 1], Format::U32, Layout::Sharded)?;
    let program = Program::builder("p").kernels(Kernels::new().source(Kernel::Writer, source));
    session.launch(&program.cores(0..1).args(Kernel::Writer, [&word]).build()?, PATIENCE)?;
    Ok(word.read::<u32, Ix2>()?[[0, 0]])
}

#[test]
fn system_headers_are_watched_and_a_hit_runs_no_compiler() {
    if !is_child() {
        return with_flags("-isystem first -isystem second", &[("second/v.h", "#define VALUE 1")]);
    }
    let session = session();
    let run = || value(&session, "#include <algorithm>\n#include <cmath>\n#include <v.h>").unwrap();
    assert_eq!(run(), 1);
    let calls = names("log").len();
    assert_eq!((run(), names("log").len()), (1, calls));
    fs::write("second/v.h", "#define VALUE 2").unwrap();
    assert_eq!(run(), 2);
    fs::create_dir("first").and_then(|()| fs::write("first/v.h", "#define VALUE 3")).unwrap();
    assert_eq!(run(), 3);
}

#[test]
fn a_product_of_a_new_shape_runs_no_compiler() {
    if !is_child() {
        return with_flags("", &[]);
    }
    let session = session();
    let multiply = |[m, k, n]: [usize; 3]| {
        let [a, b] = [[m, k], [k, n]].map(|shape| session.zeros(shape, Format::Bf16).unwrap());
        Matmul::of(&a, &b).unwrap().plan(&session).unwrap().run(&a, &b).unwrap();
        let weights = Weights::pack(&session, &Array2::<f32>::zeros((n, k)), Format::Bf16).unwrap();
        let layer = Gemv::builder(&weights, m).plan(&session).unwrap();
        layer.run(&session.zeros_in([m, k], Format::Bf16, layer.layout()).unwrap()).unwrap();
        names("log").len()
    };
    let calls = multiply([32, 32, 32]);
    assert!(calls > 0);
    assert_eq!([[1, 2100, 20], [5, 0, 70], [200, 70, 300]].map(multiply), [calls; 3]);
}

#[test]
fn a_file_of_flags_is_followed() {
    if !is_child() {
        return with_flags("@flags", &[("flags", "-DVALUE=1")]);
    }
    let session = session();
    assert_eq!(value(&session, "").unwrap(), 1);
    fs::write("flags", "-DVALUE=2").unwrap();
    assert_eq!(value(&session, "").unwrap(), 2);
}

#[test]
fn a_file_that_the_assembler_reads_and_a_threads_headers_are_followed() {
    if !is_child() {
        return with_flags(
            "",
            &[("k/t.c", "#include \"sub/a.h\"\nint kmx_main(int core) { return V; }")],
        );
    }
    let session = session();
    let lines = r#"asm(".pushsection .rodata\nword: .incbin \"word\"\n.popsection");
        extern "C" const uint32_t word;
        #define VALUE word"#;
    for expected in [1_u32, 2] {
        fs::write("word", expected.to_le_bytes()).unwrap();
        assert_eq!(value(&session, lines).unwrap(), expected);
    }
    fs::create_dir("k/sub").and_then(|()| fs::write("k/sub/a.h", "#include \"v.h\"")).unwrap();
    for (expected, header) in [(1, "k/v.h"), (2, "k/sub/v.h")] {
        fs::write(header, format!("#define V {expected}")).unwrap();
        let run = session.load(Thread::new("k", "t.c")).unwrap();
        assert_eq!(run.thread_result(1, PATIENCE).unwrap().code(), expected);
    }
}
