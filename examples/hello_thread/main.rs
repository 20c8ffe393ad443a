//! A thread: a C program on one of the card's X280 cores.

use std::time::Duration;

use komorebi::{Capability, Session, Thread, include_kernels};

fn main() -> komorebi::Result<()> {
    let session = Session::open()?;
    if !session.supports(Capability::Threads) {
        println!("the {} target cannot reach an X280 core; try the emulator", session.target());
        return Ok(());
    }
    let thread = Thread::new(include_kernels!("kernels"), "thread.c").words([20, 22]);
    let run = session.load(thread)?;

    let result = run.thread_result(1, Duration::from_secs(10))?;
    println!("code {}, words {:?}", result.code(), result.words());
    assert_eq!((result.code(), result.words()), (0, &[42][..]));
    run.stop()
}
