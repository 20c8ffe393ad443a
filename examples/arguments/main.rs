//! Arguments: a command carries up to ten words to the kernels, or a struct.

use komorebi::{Command, Program, Session, include_kernels};

komorebi::handlers!("kernels/handlers.h");

fn main() -> komorebi::Result<()> {
    let session = Session::open()?;
    let program = Program::builder("arguments").kernels(include_kernels!("kernels")).build()?;
    let run = session.load(&program)?;

    let command = Command::new(0).cores(0..1).result();
    for (command, sum, expected) in [
        (command.clone().args((6, 7, 100)), "6 * 7 + 100", 142),
        (command.clone().args((6, 7)), "6 * 7 + nothing", 42),
        (command.clone().args((-6, 7, 2)), "-6 * 7 + 2", -40),
    ] {
        let word = run.call(command)?.result().unwrap();
        println!("{sum:15} = {:3}, which is the word {word:#010x}", word as i32);
        assert_eq!(word as i32, expected);
    }

    let typed = Cost { price: 6, count: 7, half_off: true }.on(0..1).result();
    assert_eq!(run.call(typed)?.result(), Some(21));
    println!("7 at 6, half off = 21");
    run.stop()
}
