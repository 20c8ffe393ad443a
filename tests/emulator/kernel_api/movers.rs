//! The movers' API, as objects and as free functions, and named and common arguments.

use std::sync::{Arc, Mutex};

use komorebi::{
    Buffer, Error, Format, Kernel::Reader, Kernels, Layout, Program, Result, Session,
    ndarray::Array2,
};
use test_support::{
    PATIENCE,
    cases::{Cases, kernel},
};

use super::small;

/// Each core's page after a case.
fn attempt(session: &Session, line: u32) -> Result<Array2<u32>> {
    let rows = Array2::from_shape_fn((4, 64), |(row, column)| (100 * row + column) as u32);
    let source = session.tensor_in(&rows, Format::U32, Layout::Row)?;
    let result = session.zeros_in([3, 64], Format::U32, Layout::Row)?;
    let program = Program::builder("movers")
        .kernels(Kernels::new().file(Reader, kernel("movers.cpp")))
        .named_buffer("page", Buffer::tiles(3, 2, Format::U32).tile_rows(2))
        .named_buffer("spare", Buffer::tiles(40, 1, Format::U32).page_bytes(256))
        .named_buffer("tiles", Buffer::tiles(5, 3, Format::Bf16).tile_rows(8))
        .named_semaphore("ready", 0)
        .named_semaphore("done", 0)
        .named_tensor(Reader, "source", &source)
        .named_tensor(Reader, "result", &result)
        .named_tensors(Reader, "both", [&result, &source])
        .compile_args(Reader, [11])
        .page_accessor(Reader, 64)
        .page_accessor(Reader, 100)
        .named_compile_arg(Reader, "seven", 7)
        .arg_names(Reader, ["line", "tens"])
        .core_args(Reader, move |core| (line, 10 * core, 33))
        .common_args(Reader, [44, 55])
        .build()?;
    session.launch(&program, PATIENCE)?;
    result.read()
}

fn words(words: &[u32]) -> Vec<u32> {
    words.iter().copied().chain([0; 64]).take(64).collect()
}

fn row(index: u32) -> Vec<u32> {
    (100 * index..).take(64).collect()
}

#[test]
fn every_way_to_move_words_moves_them() {
    let (session, cases) =
        (small().on_print(|_, _, _| ()).open().unwrap(), Cases::of("movers.cpp"));
    let mut section = "";
    for (number, line) in (1..).zip(cases.lines().map(str::trim)) {
        if let Some(comment) = line.strip_prefix("// ") {
            section = comment;
        }
        if !line.starts_with("CASE(") || line.starts_with("CASE(put(") {
            continue;
        }
        let got = attempt(&session, number).unwrap_or_else(|error| panic!("{line}\n{error}"));
        for (core, got) in (0..).zip(got.rows()) {
            let want = match (line, section) {
                ("CASE(arguments())", _) => {
                    words(&[11, 128, 7, 7, 10 * core, 33, 99, 10 * core, 44, 0, 0, core % 2])
                }
                ("CASE(facts())", _) => words(&[
                    512, 8, 512, 256, 8, 32, 2, 5, 5, 512, 512, 3, 1536, 3, 256, 512, 0, 1, 0, 64,
                    256, 24, 64, 0, 5, 1, 1,
                ]),
                ("CASE(helpers())", _) => {
                    words(&[96, 96, 1, 1.5_f32.to_bits(), 0x3F82, 0x3F81, 1, 0, 64, 5, 12])
                }
                ("CASE(constants())", _) => {
                    words(&[11, [11, 2, 64][core as usize], 5, 128, 64, 1, 25, 1, 1, 1, 1])
                }
                ("CASE(comparisons())", _) => words(&[1, 1, 1, 0, 0, 0, 0, 1, 0]),
                ("CASE(marks())", _) => words(&[1, 2]),
                ("CASE(delay())", _) => words(&[50]),
                ("CASE(strides())", _) => words(&[128, 64, 512, 2048, 1088, 576, 1024]),
                ("CASE(clear_row())", _) => words(&row(core)[..4]),
                (_, "Each core gives its row to the next.") => row((core + 2) % 3),
                (_, "The first core gives row 3 to all.") => row(3),
                (_, "Each core ends with 5 in a semaphore.") => words(&[5]),
                _ => row(core),
            };
            assert_eq!(got.to_vec(), want, "core {core}: {line}");
        }
    }
}

#[test]
fn a_mover_prints_pages_and_slices() {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&lines);
    let listener = move |core, _, line: &str| heard.lock().unwrap().push(format!("{core}> {line}"));
    let session = small().on_print(listener).open().unwrap();
    attempt(&session, Cases::of("movers.cpp").line("print_u32_pages")).unwrap();
    assert_eq!(*lines.lock().unwrap(), ["1> 1: 102 103", "1> 2: 104 105", "1> 100 101 102"]);
}

#[test]
fn neither_list_of_arguments_runs_into_the_other() {
    let (session, cases) = (small().open().unwrap(), Cases::of("movers.cpp"));
    for (case, words) in [("(9)", "reads word 9 of 6 words"), ("vararg(1)", "reads word 3 of 3")] {
        let error = attempt(&session, cases.line(case)).unwrap_err().to_string();
        assert!(error.contains("argument-index") && error.contains(words), "{error}");
    }
}

#[test]
fn bad_names_are_refused() {
    let program = || Program::builder("names").kernels(Kernels::new().source(Reader, ""));
    for (builder, words) in [
        (program().arg_names(Reader, ["a) b"]), "cannot be a name in `args::`"),
        (program().named_semaphore("", 0), "cannot be a name in `sem::`"),
        (program().arg_names(Reader, ["n"]).named_compile_arg(Reader, "n", 1), "`args::n` twice"),
    ] {
        let error = builder.build().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn what_is_lacking_is_a_compile_error_that_names_it() {
    let session = small().open().unwrap();
    for (body, name) in [
        ("ckernel::mailbox_write(1, 2);", "mailbox_write"),
        ("TensorAccessorArgs<0>::get_rank();", "too few compile arguments"),
        ("InterleavedAddrGen<false>{0, 64}.get_noc_addr(0);", "interleaved over L1"),
        ("noc_inline_dw_write<InlineWriteDst::REG>(0, 0);", "stream registers"),
        (r#"get_named_compile_time_arg_val("n");"#, "no_compile_argument_of_this_name"),
    ] {
        let source = format!("#include \"ckernel.h\"\nvoid kernel_main() {{ {body} }}");
        let program = Program::builder("lacks").kernels(Kernels::new().source(Reader, source));
        let error =
            session.compile(&program.compile_args(Reader, [1, 64]).build().unwrap()).unwrap_err();
        assert!(
            matches!(error, Error::Compile { .. }) && error.to_string().contains(name),
            "{error}"
        );
    }
}

#[test]
fn programs_launched_together_may_not_share_cores() {
    let kernels = Kernels::new().source(Reader, "void kernel_main() {}");
    let program = Program::builder("idle").kernels(kernels).build().unwrap();
    let session = small().open().unwrap();
    session.launch_together([&program.on(0..1), &program.on(1..3)], PATIENCE).unwrap();
    let error = session.launch_together([&program.on(0..2), &program.on(1..3)], PATIENCE);
    assert!(error.unwrap_err().to_string().contains("overlap"));
}
