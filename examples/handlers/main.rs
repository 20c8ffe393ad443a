//! Handlers: one loaded kernel does several jobs, which a shared header names.

use komorebi::{Command, Program, Session, include_kernels};

komorebi::handlers!("kernels/handlers.h");

fn main() -> komorebi::Result<()> {
    let session = Session::open()?;
    let program = Program::builder("handlers").kernels(include_kernels!("kernels")).build()?;
    let run = session.load(&program)?;

    for (handler, expected) in [("add", 13), ("multiply", 42)] {
        let event = run.call(Command::new(handler).cores(0..1).args((6, 7)).result())?;
        assert_eq!(event.result(), Some(expected));
        println!("{handler}(6, 7) = {expected}");
    }

    let event = run.call(Clamp { value: 42, limit: 10 }.on(0..1).result())?;
    assert_eq!(event.result(), Some(10));
    println!("42, clamped to 10, is 10");
    run.stop()
}
