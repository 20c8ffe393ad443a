//! What a kernel can do wrong by itself, and switching checks off.

use std::sync::{Arc, Mutex};

use komorebi::{Buffer, Error, Format, Kernel, Kernels, Program, Target};
use test_support::{PATIENCE, repository};

use super::cases::{assert_reports, assert_snapshot, emulator, launch};

#[test]
fn an_argument_or_a_semaphore_that_was_not_given_is_reported() {
    assert_reports("argument_index", 1, "argument-index");
    assert_reports("no_semaphore", 1, "no-semaphore");
}

#[test]
fn a_division_by_zero_is_a_crash_at_its_line() {
    assert_reports("divide_by_zero", 1, "crash");
}

#[test]
fn a_false_assertion_is_reported_at_its_line() {
    assert_reports("assertion", 1, "assertion");
}

#[test]
fn a_wait_for_a_value_that_a_semaphore_has_passed_says_so() {
    assert_reports("overshoot", 1, "deadlock");
}

#[test]
fn a_local_array_that_only_a_host_has_room_for_is_reported() {
    assert_reports("large_frame", 1, "stack-overflow");
}

#[test]
fn globals_that_only_a_host_has_room_for_are_reported_by_name() {
    let kernels = Kernels::new()
        .file(Kernel::Reader, repository("tests/emulator/checks/kernels/globals.cpp"));
    let program = Program::builder("globals").kernels(kernels).build().unwrap();
    let error = emulator().open().unwrap().launch(&program, PATIENCE).unwrap_err();
    assert_snapshot("globals", "large-globals", error.report().unwrap());
    emulator().allow("large-globals").open().unwrap().launch(&program, PATIENCE).unwrap();
}

#[test]
fn vectors_stay_inside_their_page_and_the_page_inside_its_buffer() {
    let session = emulator().open().unwrap();
    let fill = |page: u32, index: u32| {
        let source = repository("tests/emulator/checks/kernels/vectors.cpp");
        let program = Program::builder("vectors")
            .kernels(Kernels::new().file(Kernel::Compute, source))
            .cores(0..1)
            .vectors(true)
            .buffer(Buffer::tiles(16, 1, Format::F32))
            .args(Kernel::Compute, [page, index]);
        session.launch(&program.build().unwrap(), PATIENCE)
    };
    fill(0, 1008).unwrap();
    assert_snapshot("vector_range", "vector-range", fill(0, 1009).unwrap_err().report().unwrap());
    assert_snapshot("vector_page", "vector-page", fill(1, 0).unwrap_err().report().unwrap());
}

#[test]
fn a_check_that_is_switched_off_lets_its_kernel_finish() {
    for (case, cores, code) in [
        ("argument_index", 1, "argument-index"),
        ("assertion", 1, "assertion"),
        ("large_frame", 1, "stack-overflow"),
        ("push_unreserved", 1, "buffer-overflow"),
        ("two_producers", 1, "buffer-roles"),
        ("pop_unwaited", 1, "buffer-underflow"),
        ("fill_after_push", 1, "buffer-window"),
        ("pack_unreserved", 1, "buffer-window"),
        ("wrong_page_size", 1, "accessor-page-size"),
        ("signal_before_barrier", 2, "dram-race"),
        ("misaligned", 1, "noc-alignment"),
        ("bystanders", 1, "noc-bystanders"),
        ("idle_cores", 8, "noc-length"),
        ("miscount", 8, "noc-multicast"),
        ("load_before_barrier", 1, "noc-read-barrier"),
        ("return_with_write", 1, "noc-unfinished"),
        ("pop_before_flush", 1, "noc-write-flush"),
    ] {
        let session = emulator().allow(code).open().unwrap();
        launch(&session, case, cores).unwrap();
        assert_eq!(session.warnings(), []);
    }
}

#[test]
fn switching_one_check_off_leaves_the_others_on() {
    let session = emulator().allow("noc-range").open().unwrap();
    assert_eq!(launch(&session, "nowhere", 2).unwrap_err().code(), "noc-unfinished");
}

#[test]
fn a_mistyped_code_and_a_setting_that_the_target_lacks_are_refused_at_once() {
    let error = emulator().allow("noc-read-barier").open().unwrap_err();
    assert!(error.to_string().ends_with("did you mean `noc-read-barrier`?"), "{error}");
    let error = emulator().target(Target::Metal).schedule_seed(1).open().unwrap_err();
    assert!(matches!(error, Error::Unsupported { .. }), "{error}");
}

#[test]
fn only_the_chosen_cores_prints_are_shown() {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&lines);
    let session = emulator()
        .print_cores([1, 6])
        .on_print(move |_, _, text| seen.lock().unwrap().push(text.to_owned()));
    launch(&session.open().unwrap(), "print", 8).unwrap();
    assert_eq!(*lines.lock().unwrap(), ["core 1", "core 6"]);
}
