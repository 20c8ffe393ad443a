//! A print callback that uses its own session.

use std::sync::{Arc, Mutex};

use komorebi::{Command, Format, Kernel, Kernels, Program, Run, Session, Tensor};
use test_support::{PATIENCE, call, emulator};

const WRITER: &str = r#"
#include "api/debug/dprint.h"
#include "komorebi/device/km_worker.hpp"
void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t&) { DPRINT("in a command\n"); return true; });
    DPRINT("while stopping\n");
}"#;

#[test]
fn a_callback_that_uses_the_session_gets_errors_and_the_run_goes_on() {
    let program = Program::builder("p").kernels(Kernels::new().source(Kernel::Writer, WRITER));
    let program = program.cores(0..1).build().unwrap();
    let held = Arc::new(Mutex::new(None::<(Session, Arc<Run>, Vec<Tensor>)>));
    let codes = Arc::new(Mutex::new(Vec::new()));
    let (inner_held, inner_codes, inner_program) = (held.clone(), codes.clone(), program.clone());
    let callback = move |_, _, _: &str| {
        let mut held = inner_held.lock().unwrap();
        let (session, run, tensors) = held.as_mut().unwrap();
        let tensor = tensors.pop().unwrap();
        let results = [
            tensor.read_pages(0..1).map(drop),
            tensor.write(&[1.0]),
            run.submit(Command::new(1)).map(drop),
            run.drain(PATIENCE).map(drop),
            run.stop(),
            session.load(&inner_program).map(drop),
        ];
        let failed = results.into_iter().filter_map(Result::err);
        inner_codes.lock().unwrap().extend(failed.map(|error| error.code().to_owned()));
    };
    let session = emulator().on_print(callback).open().unwrap();
    let run = Arc::new(session.load(&program).unwrap());
    let tensors = [(); 2].map(|()| session.zeros([1], Format::F32).unwrap());
    let lowest = tensors[0].address();
    *held.lock().unwrap() = Some((session.clone(), run.clone(), tensors.into()));

    call(&run, Command::new(1)).unwrap();
    run.stop().unwrap();
    assert_eq!(*codes.lock().unwrap(), ["in-print-callback"; 12]);
    // The tensors that the callback dropped have been freed.
    assert_eq!(session.zeros([1], Format::F32).unwrap().address(), lowest);
    held.lock().unwrap().take();
}
