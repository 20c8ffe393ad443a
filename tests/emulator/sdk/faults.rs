//! A broken kernel gives an error with its core, kernel and line, and harms nothing else.

use std::{fs, time::Duration};

use komorebi::{
    Buffer, Command, Error, Format, Kernel, Kernels, Load, Program, Report, include_kernels,
    ndarray::Array2,
};
use test_support::{call, emulator, line_of, repository};

use super::probe;

const CORE: u32 = 5;

fn broken() -> Program {
    let program = Program::builder("broken").kernels(include_kernels!("kernels/broken"));
    let program = program.buffer(Buffer::tiles(0, 2, Format::Bf16)).semaphore(0);
    program.page_accessor(Kernel::Writer, 2048).build().unwrap()
}

/// Runs a bug on one core of eight, and checks what every fault promises.
#[track_caller]
fn suffer(bug: &str, load: Load) -> Error {
    let session = emulator().open().unwrap();
    let values = Array2::from_shape_fn((32, 32), |(row, column)| (row + column) as f32);
    let tensor = session.tensor(&values, Format::Bf16).unwrap();
    let run = session.load(load).unwrap();
    let error = call(&run, Command::new(bug).cores(0..8).args((CORE, 0, &tensor))).unwrap_err();

    assert_eq!(run.submit(Command::new(0)).unwrap_err().to_string(), error.to_string());
    assert_eq!(run.stop().unwrap_err().code(), error.code());
    assert_eq!(tensor.read::<f32, _>().unwrap(), values);
    call(&session.load(&broken()).unwrap(), Command::new(0)).unwrap();
    error
}

/// Checks that the report's first label is at the line marked `// bug: NAME`.
#[track_caller]
fn check(error: &Error, bug: &str, kernel: Kernel, code: &str, words: &str) {
    let report: &Report = error.report().unwrap_or_else(|| panic!("{error}"));
    let file = format!("tests/emulator/sdk/kernels/broken/{kernel}.cpp");
    let line = line_of(&fs::read_to_string(repository(&file)).unwrap(), &format!("// bug: {bug}"));
    let (label, site) =
        (&report.labels[0], report.labels[0].site.as_ref().unwrap_or_else(|| panic!("{report}")));
    assert_eq!(
        (report.code.as_str(), label.core, label.kernel, site.line),
        (code, CORE, kernel, line),
        "{report}"
    );
    assert!(site.file.ends_with(&file) && report.to_string().contains(words), "{report}");
}

#[test]
fn a_crash_is_a_fault_at_its_line() {
    for (bug, code, words) in [
        ("null", "crash", "this pointer is null"),
        ("wild", "crash", "bad pointer"),
        ("past_l1", "crash", "at address 0x180000"),
        ("divide", "crash", "divided by zero"),
        ("exit", "crash", "aborted"),
        ("assert", "assertion", "failed an assertion"),
        ("recurse", "stack-overflow", "overflowed its stack"),
        ("huge_frame", "stack-overflow", "overflowed its stack"),
        ("past_tensor", "noc-address", "page 1 of a tensor that has 1 page"),
    ] {
        let error = suffer(bug, Load::new(&broken()));
        assert!(matches!(error, Error::Fault(_)), "{error}");
        check(&error, bug, Kernel::Writer, code, words);
    }
}

#[test]
fn a_deadlock_is_reported_though_no_limit_would_ever_pass() {
    for (bug, kernel, words) in [
        ("no_push", Kernel::Writer, "waits for 1 page of buffer 0; none is ready"),
        ("no_pop", Kernel::Reader, "waits for 1 free page of buffer 0; none is free"),
        ("no_sender", Kernel::Reader, "waits for 2 arrivals on port 3, and has 0"),
        ("spin", Kernel::Writer, "which it polls"),
        ("stall", Kernel::Reader, "waits for the stop flag"),
    ] {
        let error = suffer(bug, Load::new(&broken()).deadline(Duration::MAX));
        assert!(matches!(error, Error::Deadlock(_)), "{error}");
        check(&error, bug, kernel, "deadlock", words);
        assert_eq!(error.report().unwrap().labels.len(), 1, "idle kernels are left out: {error}");
    }
}

#[test]
fn registers_that_are_never_released_are_reported() {
    let error = suffer("no_release", Load::new(&broken()));
    check(&error, "no_release", Kernel::Compute, error.code(), "tile_regs_");
}

#[test]
fn a_loop_that_never_ends_meets_the_deadline() {
    let error = suffer("loop", Load::new(&broken()).deadline(Duration::from_millis(2)));
    assert!(matches!(error, Error::Deadline(_)), "{error}");
    let summary = "command 1 went to cores 0-7 (slot 0, sequence 1), and core 5 has not reported";
    check(&error, "loop", Kernel::Writer, "deadline", summary);
    let summary = "on core 5, the reader was stopped while idle (`stop` in `next`), and the writer \
                   was still running";
    check(&error, "loop", Kernel::Writer, "deadline", summary);
}

#[test]
fn a_bad_item_gives_up_at_once_with_its_numbers() {
    for (bug, words) in [
        ("wrap", "3 pages of buffer 0, which ends after 2"),
        ("few_slots", "it needs 7, and buffer 0 has 2"),
    ] {
        let error = suffer(bug, Load::new(&broken()));
        assert!(matches!(error, Error::GaveUp(_)), "{error}");
        check(&error, bug, Kernel::Reader, "gave-up", words);
    }
}

#[test]
fn a_wait_gives_up_at_its_limit_while_others_are_busy() {
    let (stuck, busy) = (broken().on(0..8), probe().cores(8..9).build().unwrap());
    let session = emulator().open().unwrap();
    let run =
        session.load(Load::new(&stuck).and(&busy).wait_limit(Duration::from_micros(100))).unwrap();
    run.submit(Command::new("work").args([1_000_000])).unwrap();
    let error = call(&run, Command::new("no_push").args([CORE])).unwrap_err();
    let record =
        "on core 5, the writer ran out of time while waiting on a buffer (`limit` in `data`)";
    check(&error, "no_push", Kernel::Writer, "gave-up", record);
    assert!(error.to_string().contains("command 2 (`no_push` of `broken`)"), "{error}");
}

#[test]
fn a_writer_that_returns_false_is_named() {
    let error = suffer("decline", Load::new(&broken()));
    assert!(error.to_string().contains("writer on core 5 returned false"), "{error}");
}

#[test]
fn a_kernel_that_fails_before_its_loop_fails_the_load() {
    let session = emulator().open().unwrap();
    for (body, code, words) in [
        ("", "deadlock", "reader on cores 0-119 has returned from `kernel_main`"),
        ("for (;;) {}", "crash", "reader.cpp:1"),
        (
            "for (volatile int turn = 0;; turn = 1 - turn) {}",
            "deadlock",
            "a loop that changes nothing",
        ),
        ("for (volatile unsigned turn = 0;; turn = turn + 1) {}", "deadline", "reader.cpp:1"),
    ] {
        let kernels =
            Kernels::new().source(Kernel::Reader, format!("void kernel_main() {{ {body} }}"));
        let program = Program::builder("early").kernels(kernels).build().unwrap();
        let error =
            session.load(Load::new(&program).deadline(Duration::from_millis(1))).unwrap_err();
        assert!(error.code() == code && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn compute_that_waits_for_its_own_blocked_packer_is_shown_at_the_full_buffer() {
    let source = "#include \"api/compute/common.h\"\nvoid kernel_main() {
        cb_reserve_back(0, 1); cb_push_back(0, 1); cb_wait_front(0, 1); cb_pop_front(0, 1);
        cb_reserve_back(0, 1); cb_push_back(0, 1);
        cb_reserve_back(0, 1);
        cb_reserve_back(1, 1); cb_push_back(1, 1);
        cb_wait_front(1, 1);
    }";
    let program = Program::builder("p").kernels(Kernels::new().source(Kernel::Compute, source));
    let program = (0..2).fold(program, |all, cb| all.buffer(Buffer::tiles(cb, 1, Format::Bf16)));
    let program = program.cores(0..1).build().unwrap();
    let error = emulator().open().unwrap().launch(&program, test_support::PATIENCE).unwrap_err();
    assert_eq!(error.report().unwrap().labels[0].site.as_ref().unwrap().line, 5, "{error}");
    for words in ["waits for 1 free page of buffer 0", "at both ends of buffer 0"] {
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_missing_accessor_is_one_error_at_the_users_line() {
    let line = "    noc_async_read_page(0, TensorAccessor(TensorAccessorArgs<0>(), 0), 0);";
    let source = format!("void kernel_main() {{\n{line}\n}}\n");
    let program = Program::builder("p").kernels(Kernels::new().source(Kernel::Reader, source));
    let error = emulator().open().unwrap().compile(&program.build().unwrap()).unwrap_err();
    let Error::Compile { message, .. } = &error else { panic!("{error}") };
    let [first, quoted] = message.lines().collect::<Vec<_>>()[..] else { panic!("{error}") };
    assert!(
        first.contains("reader.cpp:2:") && first.contains("add the tensor's accessor"),
        "{error}"
    );
    assert_eq!(quoted, format!("    2 | {line}"));
}

#[test]
fn a_compile_error_is_the_compilers_message_with_the_users_paths() {
    let folder = tempfile::Builder::new().prefix("my kérnels ").tempdir().unwrap();
    let file = folder.path().join("compute.cpp");
    let session = emulator().open().unwrap();
    let compile = |kernels| {
        session.compile(&Program::builder("p").kernels(kernels).build().unwrap()).unwrap_err()
    };

    fs::write(&file, "void kernel_main() {\n    pack_tyle(0, 16);\n}\n").unwrap();
    let error = compile(Kernels::folder(folder.path()));
    assert!(
        matches!(&error, Error::Compile { kernel: Kernel::Compute, path, .. } if *path == file),
        "{error}"
    );
    assert!(
        error.to_string().contains(&format!("{}:2:5: error: 'pack_tyle'", file.display())),
        "{error}"
    );

    let error = compile(
        Kernels::new().source(Kernel::Writer, "void gone();\nvoid kernel_main() { gone(); }"),
    );
    assert!(
        error.to_string().contains("\nwriter.cpp:2: undefined reference to `gone()'"),
        "{error}"
    );
}

#[test]
fn a_line_in_an_embedded_folder_called_include_is_the_users() {
    let header = "inline void starve() {\n    cb_wait_front(0, 1);\n}\n";
    let reader = "#include \"api/dataflow/dataflow_api.h\"\n#include \"include/mine.h\"\n\
                  void kernel_main() { starve(); }\n";
    let kernels =
        Kernels::embedded("kernels", &[("reader.cpp", reader), ("include/mine.h", header)]);
    let program = Program::builder("starve").kernels(kernels).cores(0..1);
    let program = program.buffer(Buffer::tiles(0, 1, Format::U32)).build().unwrap();
    let error = emulator().open().unwrap().launch(&program, test_support::PATIENCE).unwrap_err();
    let site = error.report().unwrap().labels[0].site.as_ref().unwrap();
    assert_eq!(site.to_string(), "kernels/include/mine.h:2");
}
