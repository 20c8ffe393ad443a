//! What the `metal` target promises beyond the rest of the suite. These need a card, or
//! `scripts/with-metal-simulator`, and so run only when ignored tests are asked for.

use std::{env, fs, path::Path, process::Command, thread, time::Duration};

use komorebi::{
    Buffer, Error, Format, Kernel, Kernels, Layout, Load, Program, Result, Session, Target,
};
use komorebi_device::{Device, DeviceError, Kernel::Writer};
use komorebi_metal::{Metal, Options};
use ndarray::{Array2, array};

use crate::{
    commands::result_of,
    launch::{kernel, on_core, run_to_end},
    target::{GRID, WAIT},
};

fn session() -> Result<Session> {
    Session::builder().target(Target::Metal).grid(GRID).open()
}

fn chip(chip: u32) -> Result<Metal, DeviceError> {
    Metal::open(&Options { chip, grid: Some(GRID) })
}

fn program(name: &str, kernel: Kernel, source: &str) -> Program {
    let kernels = Kernels::new().source(kernel, source);
    Program::builder(name).kernels(kernels).cores(0..1).build().unwrap()
}

#[test]
#[ignore = "needs a card or its simulator"]
fn no_edit_new_file_or_deleted_file_leaves_a_stale_kernel() {
    let (device, scratch) = (chip(0).unwrap(), tempfile::tempdir().unwrap());
    let folder = scratch.path().join("e\\ e \"$x\"\nl");
    fs::create_dir_all(folder.join("sub")).unwrap();
    let put = |name: &str, text: &str| fs::write(folder.join(name), text).unwrap();
    put(
        "writer.cpp",
        "\u{feff}#include \"sub/system.h\"\r\n\
         #if __has_include(\"local.h\")\r\n#include \"local.h\"\r\n#else\r\n#define TENS 1\r\n#endif\r\n\
         void kernel_main() { *(volatile uint32_t*)get_arg_val<uint32_t>(0) = 10 * TENS + ONES; }",
    );
    put("sub/system.h", "#pragma GCC system_header\n#include \"ones.h\"");
    put("ones.h", "#define ONES 1");

    let address = device.describe().l1.end - 64;
    let mut spec = kernel(Writer, folder.join("writer.cpp"), vec![address]);
    spec.include_dirs.push(folder.clone());
    let stored = || {
        let mut word = [0; 4];
        run_to_end(&device, &[on_core(0, vec![spec.clone()])]);
        device.read_l1(0, address, &mut word).unwrap();
        u32::from_le_bytes(word)
    };
    assert_eq!(stored(), 11);
    put("ones.h", "#define ONES 2");
    assert_eq!(stored(), 12, "an edit behind a system header");
    put("local.h", "#define TENS 2");
    assert_eq!(stored(), 22, "a new file that is tested for");
    put("sub/ones.h", "#define ONES 3");
    assert_eq!(stored(), 23, "a new file beside its includer");
    fs::remove_file(folder.join("local.h")).unwrap();
    assert_eq!(stored(), 13, "a deleted file");
}

/// The numbers in a message.
fn numbers(error: &Error) -> Vec<u32> {
    error.to_string().split(' ').filter_map(|word| word.parse().ok()).collect()
}

#[test]
#[ignore = "needs a card or its simulator"]
fn a_kernel_that_is_too_large_is_refused_with_both_sizes_and_the_session_goes_on() {
    let session = session().unwrap();
    let small = program("small", Kernel::Reader, "void kernel_main() {}");
    let source = r#"void kernel_main() { asm volatile(".fill 25000, 4, 0x13"); }"#;
    let large = program("large", Kernel::Writer, source).on(1..2);
    let error = session.launch_together([&small, &large], WAIT).unwrap_err();
    assert!(matches!(error, Error::Unsupported { .. }), "{error}");
    assert!(error.to_string().contains("run `large`: the code"), "{error}");
    assert!(matches!(numbers(&error)[..], [100_000..110_000, 32_000..100_000]), "{error}");

    let source = "volatile uint32_t table[3000] = {1};\n\
                  void kernel_main() { table[get_arg_val<uint32_t>(0)] = 2; }";
    // tt-metal would never answer the second request for one binary.
    for _ in 0..2 {
        let error = session.compile(&program("table", Kernel::Writer, source)).unwrap_err();
        assert!(matches!(error, Error::Compile { kernel: Kernel::Writer, .. }), "{error}");
        assert!(matches!(numbers(&error)[..], [12_000..13_000, 1_000..8_192]), "{error}");
    }
    session.launch(&small, WAIT).unwrap();
}

/// A writer of over 40 KB, so that two do not fit in tt-metal's own room. Its result is its argument.
/// With 0 for that, it counts its starts at the address in its second, and waits to be stopped.
const LARGE_WRITER: &str = r#"
#include "komorebi/device/km_worker.hpp"
void kernel_main() {
    km::Writer writer;
    if (writer.arg(0) == ~0u) asm volatile(".fill 10000, 4, 0x13");
    if (writer.arg(0) == 0) {
        *km::l1(writer.arg(1)) += 1;
        while (!writer.stop()) km::target::fence();
    }
    writer.run([&](const km_command_t&) { writer.result(writer.arg(0)); return true; });
}"#;

#[test]
#[ignore = "needs a card or its simulator"]
fn shared_code_has_l1_of_its_own_or_is_refused_and_a_run_can_end_in_a_switch() -> Result<()> {
    let session = session()?;
    let counter = session.zeros_in([1, 4], Format::U32, Layout::Sharded)?;
    let large = |name: &str, result: u32| {
        let kernels = Kernels::new().source(Kernel::Writer, LARGE_WRITER);
        Program::builder(name).kernels(kernels).cores(0..1).args(Kernel::Writer, (result, &counter))
    };
    let [one, two, stuck] =
        [("one", 1), ("two", 2), ("stuck", 0)].map(|(a, b)| large(a, b).build());
    let (one, two, stuck) = (one?, two?, stuck?);
    let command = |program| komorebi::Command::new(1).program(program);

    let greedy = large("greedy", 3).buffer(Buffer::tiles(0, 700, Format::Bf16)).build()?;
    let error = session.load(Load::new(&one).and(&greedy)).unwrap_err();
    let Error::CodeExceedsL1 { programs, needed, free, buffers: 1_433_600, .. } = &error else {
        panic!("{error}")
    };
    assert!(programs.len() == 2 && (programs[1].1..50_000).contains(needed) && free < needed);

    session.check(Load::new(&one).and(&two))?.compile()?;
    let checked = session.checked_code();
    assert!(matches!(checked.shared, Some((40_000..50_000, 1_400_000..))), "{checked:?}");
    assert!(matches!(checked.programs[1].kernels[..], [_, _, (Kernel::Writer, 40_000..50_000)]));

    let run = session.load(Load::new(&one).and(&stuck).deadline(Duration::from_micros(5)))?;
    let error = result_of(&run, command(&stuck)).unwrap_err();
    assert!(matches!(error, Error::Deadline(_)), "{error}");
    let starts: Array2<u32> = counter.read()?;
    assert_eq!(starts, array![[1_u32, 0, 0, 0]], "nothing may start it after the end");

    let run = session.load(Load::new(&one).and(&two))?;
    let _made_in_the_run = session.zeros_in([1, 16_384], Format::U32, Layout::Sharded)?;
    assert_eq!(result_of(&run, command(&two))?, Some(2));
    run.stop()
}

#[test]
#[ignore = "needs a card or its simulator"]
fn warnings_are_shown_from_the_cache_too_and_the_compiler_obeys_the_timeout() {
    let (device, folder) = (chip(0).unwrap(), tempfile::tempdir().unwrap());
    let compile = |source: &str, compile_timeout| {
        let path = folder.path().join("writer.cpp");
        fs::write(&path, source).unwrap();
        let mut spec = kernel(Writer, path, Vec::new());
        spec.compile_timeout = compile_timeout;
        device.compile(&[on_core(0, vec![spec])])
    };

    // Each assertion alone is within the compiler's own limits. Together they take an hour.
    let endless = "constexpr unsigned spin(unsigned x) {\n\
                   for (int i = 0; i < 200000; i++) x = x * 3 + 1;\nreturn x | 1;\n}\n"
        .to_owned()
        + &(0..20_000).map(|n| format!("static_assert(spin({n}));\n")).collect::<String>();
    let error = compile(&endless, Duration::from_secs(1)).unwrap_err();
    assert!(matches!(error, DeviceError::Compiler { .. }), "{error}");
    assert!(error.to_string().contains("`SessionBuilder::timeout`"), "{error}");

    for _ in 0..2 {
        compile("[[deprecated]] void old() {}\nvoid kernel_main() { old(); }", Duration::MAX)
            .unwrap();
        let warnings = device.take_warnings();
        let [warning] = &warnings[..] else { panic!("{warnings:?}") };
        let site = warning.labels[0].site.as_ref().unwrap();
        assert!(warning.title.contains("deprecated"), "{warning}");
        assert_eq!((Path::new(&site.file), site.line), (&*folder.path().join("writer.cpp"), 2));
    }
}

#[test]
#[ignore = "needs a card or its simulator"]
fn a_chip_that_is_in_use_or_absent_is_refused_and_another_thread_can_close_one() {
    if env::var_os("KOMOREBI_TEST_CHILD").is_some() {
        let error = session().unwrap_err();
        return assert!(
            matches!(&error, Error::Unavailable { reason, .. } if reason.contains("is in use")),
            "{error}"
        );
    }
    let held = thread::spawn(|| chip(0).unwrap()).join().unwrap();
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--ignored", "metal::a_chip_that_is_in_use"]).env("KOMOREBI_TEST_CHILD", "1");
    let output = child.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    drop(held);
    let error = chip(99).map(drop).unwrap_err();
    assert!(error.to_string().starts_with("there is no chip 99"), "{error}");
}
