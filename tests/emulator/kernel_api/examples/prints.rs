//! The examples whose only results are their prints.

use std::sync::{Arc, Mutex};

use komorebi::{Format, Kernel::Reader, Layout, ProgramBuilder, Session, ndarray::Array2};

use super::{builder, example, launch, with_tiles};

/// Each line that a program prints must hold the text in its place.
fn assert_prints(program: impl FnOnce(&Session) -> ProgramBuilder, want: &[&str]) {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&lines);
    let listener =
        move |_, kernel, line: &str| heard.lock().unwrap().push(format!("{kernel}: {line}"));
    let session = builder().on_print(listener).open().unwrap();
    launch(&session, [program(&session)]);
    let mut lines = lines.lock().unwrap();
    lines.sort();
    let alike = lines.iter().zip(want).all(|(line, text)| line.contains(text));
    assert!(alike && lines.len() == want.len(), "{lines:#?}");
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn hello_world_compute_kernel() {
    let program = example("hello_world_compute_kernel", ["", "compute/void_compute_kernel", ""]);
    assert_prints(|_| program, &["the MATH core", "the PACK core", "the UNPACK core"]);
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn hello_world_datamovement_kernel() {
    let file = "dataflow/void_dataflow_kernel";
    let program = example("hello_world_datamovement_kernel", [file, "", file]).cores(6..7);
    assert_prints(|_| program, &["core 0.", "are 2,1", "core 1.", "are 2,1"]);
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn hello_world_datatypes_kernel() {
    let program = |session: &Session| {
        let values = Array2::from_elem((1, 512), 1.25_f32);
        let source = session.tensor_in(&values, Format::F32, Layout::Row).unwrap();
        let files = ["dataflow/float_dataflow_kernel", "", ""];
        with_tiles(example("hello_world_datatypes_kernel", files), &[0], 1).args(Reader, [&source])
    };
    assert_prints(program, &["It is: 1.25"]);
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn distributed_program_dispatch() {
    let program = example("distributed/1_distributed_program_dispatch", ["", "void_kernel", ""]);
    assert_prints(|_| program, &["Hello, World!"]);
}

/// The profiler's marks do nothing, so this need only run to its end.
#[test]
#[ignore = "needs tt-metal's examples"]
fn timestamped_events() {
    let files = ["timestamped_events", "timestamped_events_compute", "timestamped_events"];
    let program = example("profiler/test_timestamped_events", files);
    assert_prints(|_| program.define("LOOP_COUNT", 100).define("LOOP_SIZE", 200), &[]);
}
