//! A first look: one core adds two numbers.

use std::time::Duration;

use komorebi::{Command, Program, Session, include_kernels};

fn main() -> komorebi::Result<()> {
    let session = Session::open()?;
    let program = Program::builder("first_look").kernels(include_kernels!("kernels")).build()?;
    let run = session.load(&program)?;

    for (a, b) in [(40_u32, 2_u32), (7, 35), (1000, 2345)] {
        let command = Command::new(0).cores(0..1).args((a, b)).result();
        let event = run.wait(run.submit(command)?, Duration::from_secs(10))?;
        assert_eq!(event.result(), Some(a + b));
        println!("core 0 says {a} + {b} = {}", event.result().unwrap_or_default());
    }
    run.stop()
}
