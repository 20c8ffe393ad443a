//! `km::Vector` in a user's own handlers.

mod profile;

use std::time::Duration;

use komorebi::{
    Buffer, Capability, Command, Error, Event, Format, Kernel, Layout, Load, Program,
    ProgramBuilder, Result, include_kernels, ndarray::Array1,
};
use test_support::{PATIENCE, call, emulator, line_of};

fn program() -> ProgramBuilder {
    Program::builder("vectors")
        .kernels(include_kernels!("kernels"))
        .cores(0..1)
        .buffer(Buffer::tiles(0, 2, Format::F32).page_bytes(512))
        .buffer(Buffer::tiles(16, 1, Format::F32).page_bytes(512))
        .page_accessor(Kernel::Reader, 512)
        .page_accessor(Kernel::Writer, 512)
}

fn input(index: usize) -> f32 {
    ((index * 37 + 5) % 23) as f32 - 11.5
}

fn run(handler: &str, word: u32, deadline: Duration) -> Result<(Event, Array1<f32>)> {
    let session = emulator().open()?;
    assert!(session.supports(Capability::Vectors));
    let from = session.tensor_in(&Array1::from_shape_fn(128, input), Format::F32, Layout::Row)?;
    let to = session.zeros_in([128], Format::F32, Layout::Row)?;
    let run = session.load(Load::new(&program().vectors(true).build()?).deadline(deadline))?;
    let event = call(&run, Command::new(handler).args((&from, &to, word)))?;
    Ok((event, to.read()?))
}

#[test]
fn each_operation_gives_what_rust_gives() {
    let (_, found) = run("arithmetic", 0, PATIENCE).unwrap();
    let expected = Array1::from_shape_fn(128, |index| {
        let (a, b) = (input(index % 16), input(16 + index % 16));
        let turned = input(16 + (index + 15) % 16);
        [a, a + b, -a - b, a * b / input(3), a * b + a, a.min(b), a.max(b), turned][index / 16]
    });
    assert_eq!(found, expected);
}

#[test]
fn parts_of_vectors_and_sums_are_what_rust_gives_even_if_the_loop_is_paused() {
    for turns in [0, 80_003] {
        let total = (0..16 * turns).map(|index| f64::from(input(index % 128))).sum::<f64>() as f32;
        let expected = Array1::from_shape_fn(128, |index| {
            let (lane, sum) = (index % 16, (0..16).map(input).sum());
            let (a, b, last) = (input(lane), input(16 + lane), input(119 + lane));
            let first = |count, these, others| if lane < count { these } else { others };
            let parts = [first(11, a, 0.0), first(3, a, b), first(9, last, 0.0), first(5, b, a)];
            [&[total, sum], &parts[..], &[first(13, b, a), a]].concat()[index / 16]
        });
        assert_eq!(run("parts", turns as u32, PATIENCE).unwrap().1, expected);
    }
}

#[test]
fn its_commands_have_no_time() {
    let elapsed = run("arithmetic", 0, PATIENCE).unwrap().0.elapsed();
    assert!(!elapsed.is_known() && !elapsed.is_modelled() && elapsed.microseconds().is_nan());
    assert_eq!(elapsed.to_string(), "not modelled");
}

#[test]
fn a_load_may_end_at_the_pages_end_and_one_past_it_is_reported_at_its_line() {
    assert_eq!(run("load_at", 112, PATIENCE).unwrap().1[15], input(127));
    let line = line_of(include_str!("kernels/compute.cpp"), "kHandlerLoadAt");
    for first in [113, u32::MAX] {
        let error = run("load_at", first, PATIENCE).unwrap_err();
        assert_eq!(error.code(), "vector-range");
        let text = error.to_string();
        assert!(text.contains(&format!("16 elements from index {first}, of 128")), "{text}");
        assert!(text.contains(&format!("compute.cpp:{line}")), "{text}");
    }
}

#[test]
fn a_loop_over_several_pages_reaches_only_those_that_it_was_given() {
    assert_eq!(run("page_at", 0, PATIENCE).unwrap().1[15], input(47));
    assert_eq!(run("page_at", 2, PATIENCE).unwrap_err().code(), "vector-page");
    assert_eq!(run("page_at", 3, PATIENCE).unwrap_err().code(), "buffer-wrap");
    let error = run("page_at", 1, PATIENCE).unwrap_err();
    let (text, line) =
        (error.to_string(), line_of(include_str!("kernels/compute.cpp"), "in.part("));
    assert_eq!(error.code(), "vector-range");
    assert!(text.contains("uses page 1, of 1 page"), "{text}");
    assert!(text.contains(&format!("compute.cpp:{line}")), "{text}");
}

#[test]
fn a_page_that_is_not_filled_is_refused() {
    assert_eq!(run("other_page", 0, PATIENCE).unwrap_err().code(), "vector-page");
}

#[test]
fn a_long_loop_meets_the_deadline() {
    let error = run("turns", u32::MAX, Duration::from_millis(1)).unwrap_err();
    assert!(matches!(error, Error::Deadline(_)), "{error}");
}

#[test]
fn a_page_keeps_its_values_when_its_source_is_overwritten_during_the_loop() {
    assert_eq!(run("overwrite", 100_000, PATIENCE).unwrap().1[0], input(0));
}

#[test]
fn a_loop_that_reads_a_page_by_its_address_sees_what_was_read_into_it() {
    let session = emulator().open().unwrap();
    let to = session.zeros_in([128], Format::F32, Layout::Row).unwrap();
    let run = session.load(&program().vectors(true).build().unwrap()).unwrap();
    // The first page is filled before compute asks for an address, and the others afterwards.
    for value in [1.0, 2.0, 3.0_f32] {
        let from = Array1::from_elem(128, value);
        let from = session.tensor_in(&from, Format::F32, Layout::Row).unwrap();
        call(&run, Command::new("by_address").args((&from, &to, 7_u32))).unwrap();
        let found: Array1<f32> = to.read().unwrap();
        assert_eq!(found[0], value);
    }
}

#[test]
fn a_program_that_does_not_ask_for_vectors_is_told_to() {
    let error = emulator().open().unwrap().compile(&program().build().unwrap()).unwrap_err();
    assert!(error.to_string().contains("needs a program with `vectors(true)`"), "{error}");
}
