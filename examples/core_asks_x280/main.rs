//! A port between a Tensix core and an X280 core: a kernel asks, and a thread answers.

use std::time::Duration;

use komorebi::{Capability, Load, Program, Session, Thread, include_kernels};

fn main() -> komorebi::Result<()> {
    let session = Session::open()?;
    if !session.supports(Capability::Threads) {
        println!("the {} target cannot reach an X280 core; try the emulator", session.target());
        return Ok(());
    }
    let program =
        Program::builder("core_asks_x280").kernels(include_kernels!("kernels")).build()?;
    // Core 0 of the grid is served by core 0 of cluster 1.
    let thread = Thread::new(include_kernels!("kernels"), "thread.c").serve(0..1, 1, 0);
    let run = session.load(Load::new(&program).thread(thread))?;

    let result = run.thread_result(1, Duration::from_secs(10))?;
    println!("the core asked for the square of 12, and told back {:?}", result.words());
    assert_eq!((result.code(), result.words()), (0, &[145][..]));
    run.stop()
}
