//! Each mistake of the host has its own error, and leaves the session usable.

use std::{fs, time::Duration};

use komorebi::{
    Buffer, Command, Error, Format, Grid, Kernel, Kernels, Layout, Load, Panels, Program,
    ProgramBuilder,
    ndarray::{Array2, Ix1},
};
use test_support::{PATIENCE, call, emulator};

use super::probe;

#[track_caller]
fn refused<T>(result: Result<T, Error>, code: &str, words: &str) {
    let Err(error) = result else { panic!("it was accepted") };
    assert_eq!(error.code(), code, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

#[test]
fn a_bad_command_is_refused_and_none_of_its_batch_runs() {
    let session = emulator().open().unwrap();
    let run = session.load(&probe().build().unwrap()).unwrap();
    let foreign = emulator().open().unwrap().zeros([1], Format::U8).unwrap();
    let echo = || Command::new("echo");
    for (command, code, words) in [
        (echo().cores(100..121), "bad-group", "within 0..120"),
        (echo().cores(5..5), "bad-group", "not empty"),
        (echo().cores(-1..5), "bad-group", "-1..5"),
        (echo().cores(0..usize::MAX), "bad-group", "within"),
        (echo().queued(121), "bad-group", "0..121"),
        (echo().queued(1).exclusive(), "command", "both queued and exclusive"),
        (
            echo().args((0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10)),
            "too-many-arguments",
            "has 11 arguments, and at most 10",
        ),
        (echo().args((0, 1_usize << 32)), "argument-range", "argument 1"),
        (echo().args((0, 0, &foreign)), "foreign-tensor", "argument 2 of command `echo`"),
        (echo().program(&probe().build().unwrap()), "command", "not in this run"),
        (Command::new("ecko"), "unknown-handler", "did you mean `echo`?"),
        (Command::new(77), "unknown-handler", "`echo` (1)"),
        (Command::new(255), "unknown-handler", "255"),
    ] {
        refused(run.submit_many([Command::new("calls"), command]), code, words);
    }
    refused(run.wait_any(&[], PATIENCE), "unknown-handle", "at least one");
    assert_eq!(call(&run, Command::new("calls").result()).unwrap().result(), Some(1));
}

#[test]
fn a_bad_description_is_refused_when_it_is_built() {
    let folder = tempfile::tempdir().unwrap();
    let named = |kernels: Kernels| Program::builder("p").kernels(kernels);
    let with_header =
        |name, text| named(Kernels::new().source(Kernel::Reader, "").header(name, text));
    let cases: [(ProgramBuilder, &str); 14] = [
        (Program::builder("p"), "no kernels"),
        (named(folder.path().into()), "none of reader.cpp"),
        (named(folder.path().join("gone").into()), "gone does not exist"),
        (with_header("../escape.h", ""), "no `..`"),
        (
            with_header("handlers.h", "\nint kHandlerBig = 240;"),
            "handlers.h:2: `kHandlerBig` is 240",
        ),
        (probe().buffer(Buffer::tiles(0, 1, Format::U8)), "buffer 0 twice"),
        (probe().buffer(Buffer::tiles(1, 0, Format::U8)), "0 pages"),
        (probe().buffer(Buffer::tiles(64, 1, Format::U8)), "end at 63"),
        (probe().buffer(Buffer::tiles(1, 1, Format::U8).page_bytes(0)), "0 bytes"),
        (
            probe().buffer(Buffer::tiles(1, 1, Format::F32).unpack_to_registers()),
            "fp32 accumulation",
        ),
        (probe().define("A=1 -o x", 1), "a macro's name"),
        (probe().define("A", "1".repeat(200_000)), "over 64 KiB"),
        (probe().define("A", "1\n#include <x>"), "one line"),
        ((0..17).fold(probe(), ProgramBuilder::semaphore), "17 semaphores"),
    ];
    for (builder, words) in cases {
        refused(builder.build(), "program", words);
    }
}

#[test]
fn a_load_that_cannot_work_is_refused_before_anything_is_compiled() {
    let session = emulator().open().unwrap();
    let load = |builder: ProgramBuilder| session.load(&builder.build().unwrap());
    let foreign = emulator().open().unwrap().zeros([1], Format::U8).unwrap();
    refused(load(probe().cores(0..121)), "bad-group", "program `probe`");
    refused(load(probe().buffer(Buffer::tiles(29, 1, Format::U8))), "program", "use 0 to 28");
    refused(load(probe().args(Kernel::Reader, [&foreign])), "foreign-tensor", "the reader kernel");
    refused(load(probe().args(Kernel::Writer, vec![0; 323])), "too-many-arguments", "at most 322");

    let program = probe().build().unwrap();
    refused(session.load(Load::new(&program).depth(17)), "setting", "1 to 16");
    refused(session.load(Load::new(&program).deadline(Duration::ZERO)), "setting", "Duration::MAX");

    let folder = tempfile::tempdir().unwrap();
    for name in ["reader.cpp", "compute.cpp", "writter.cpp"] {
        fs::write(folder.path().join(name), "").unwrap();
    }
    let misnamed = "has no writer.cpp, and writter.cpp is not";
    refused(load(Program::builder("p").kernels(folder.path())), "program", misnamed);
    let embedded = komorebi::Kernels::embedded("k", &[("reader.cpp", ""), ("writter.cpp", "")]);
    refused(load(Program::builder("p").kernels(embedded)), "program", "writter.cpp is not");
}

#[test]
fn buffers_that_do_not_fit_l1_are_told_how_many_pages_would() {
    let session = emulator().open().unwrap();
    let _sharded = session.zeros_in([1, 1000], Format::F32, Layout::Sharded).unwrap();
    let load = |pages: usize| {
        session.load(&probe().buffer(Buffer::tiles(5, pages, Format::Bf16)).build().unwrap())
    };
    let Err(Error::BuffersExceedL1 { index: 5, pages_that_fit, free, .. }) = load(1000) else {
        panic!("it fits")
    };
    assert_eq!(free, session.buffer_bytes() as u64);
    refused(
        load(pages_that_fit as usize + 1),
        "buffers-exceed-l1",
        &format!("at most {pages_that_fit} pages"),
    );
    let _run = load(pages_that_fit as usize).unwrap();
    refused(
        session.zeros_in([1, 1000], Format::F32, Layout::Sharded),
        "out-of-l1",
        "needs 4032 bytes",
    );
}

#[test]
fn full_dram_is_an_error_until_something_is_dropped() {
    let session = emulator().dram_bytes(1 << 20).open().unwrap();
    let most = session.zeros([500, 32, 32], Format::Bf16).unwrap();
    refused(session.zeros([13, 32, 32], Format::Bf16), "out-of-dram", "needs 26624 bytes");
    drop(most);
    session.zeros([512, 32, 32], Format::Bf16).unwrap();

    let whole = emulator().open().unwrap();
    refused(whole.zeros([200_000, 200_000], Format::F32), "out-of-dram", "drop tensors");
    refused(whole.zeros([1 << 24, 1 << 24], Format::U8), "out-of-dram", "drop tensors");
    refused(whole.zeros([usize::MAX, usize::MAX, 2], Format::U8), "shape", "cannot be made");
}

#[test]
fn what_no_host_could_hold_is_refused_and_not_attempted() {
    let session = emulator().print_cores(4..).open().unwrap();
    for shape in [&[usize::MAX, 0][..], &[0, 1 << 40, 1 << 40]] {
        refused(session.zeros(shape, Format::F32), "shape", "even for an empty array");
    }
    let empty = session.zeros([isize::MAX as usize, 0], Format::F32).unwrap();
    let rows: Array2<f32> = empty.read_rows(1..isize::MAX as usize).unwrap();
    assert_eq!(rows.dim(), (isize::MAX as usize - 1, 0));

    let one = Array2::<f32>::ones((1, 1));
    let vast = one.broadcast((1 << 28, 1 << 28)).unwrap();
    refused(komorebi::pack(vast, Format::F32, Panels::of_rows(1, 1).unwrap()), "io", "on the host");
}

#[test]
fn a_name_that_does_not_parse_converts_to_the_crates_error() {
    let grid = |text: &str| -> komorebi::Result<Grid> { Ok(text.parse()?) };
    refused(grid("12"), "setting", "a grid cannot be `12`: write columns and rows");
    refused("f16".parse::<Format>().map_err(Error::from), "setting", "use one of bf16, f32");
}

#[test]
fn shapes_that_do_not_match_name_both() {
    let session = emulator().open().unwrap();
    let tensor = session.zeros([3, 4], Format::F32).unwrap();
    let wrong = Array2::<f32>::zeros((4, 3));
    refused(tensor.write(&wrong), "shape", "[4, 3] cannot fill a tensor of shape [3, 4]");
    refused(tensor.write_rows(0, &wrong), "shape", "is not rows");
    refused(tensor.write_rows(usize::MAX, wrong.t()), "shape", "are not in");
    refused(tensor.read::<f32, Ix1>(), "shape", "use `Array2`");
    refused(tensor.read_pages(0..2), "shape", "the tensor's 1");
    refused(tensor.write_pages(0, &[0; 5]), "shape", "whole pages");
    refused(session.zeros_in([4, 32], Format::Bfp8, Layout::Row), "shape", "bfp8");
    refused(session.zeros_in([121, 1], Format::U32, Layout::Sharded), "shape", "at most 120 cores");
    refused(emulator().grid(Grid::new(14, 0)).open(), "unavailable", "13x10");
}
