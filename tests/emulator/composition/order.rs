//! Typed commands wait for what they conflict with, and for nothing else.

use komorebi::{Command, Result, engines::Graph};
use test_support::{
    PATIENCE,
    bump::{self, add},
};

use super::{session, small};

#[test]
fn a_command_overlaps_an_earlier_one_on_other_cores_just_if_neither_writes_what_the_other_uses()
-> Result<()> {
    let session = small().trace(true).open()?;
    let run = session.load(&bump::program("bump")?)?;
    let [a, b, c, d] = &bump::rows(&session, &[0; 80])?.split(0, [20; 4])?;
    let straddling = &bump::rows(&session, &[0; 30])?;
    let (low, high) = (&straddling.slice(0, ..20)?, &straddling.slice(0, 10..)?);
    for (first, second, overlap) in [
        ((a, b), (c, d), true),
        ((a, b), (a, c), true),
        ((low, a), (high, b), true),
        ((a, b), (b, c), false),
        ((a, b), (c, a), false),
        ((a, b), (c, b), false),
        ((a, low), (high, b), false),
    ] {
        let commands =
            [add(first.0, first.1, 1).cores(0..1), add(second.0, second.1, 1).cores(1..2)];
        let events = run.wait_all(&run.submit_many(commands)?, PATIENCE)?;
        let [early, late] = [0, 1].map(|it| session.trace().unwrap().phases(&events[it]).unwrap());
        assert_eq!(early.lead(&late) > 0.0, overlap, "{first:?} and {second:?}");
    }
    Ok(())
}

#[test]
fn a_slow_command_is_awaited_however_many_others_come_between_and_so_is_a_start() -> Result<()> {
    let session = session();
    let run = session.load(&bump::program("bump")?)?;
    let (long, short) = (bump::rows(&session, &[0; 3000])?, bump::rows(&session, &[0; 600])?);
    let last = long.slice(0, 2999..)?;
    let upload = run.upload(&Graph::chain("slow", [add(&long, &long, 10).cores(2..3)]))?;
    run.submit(add(&long, &long, 1).cores(0..1))?;
    for row in 0..600 {
        let row = short.slice(0, row..=row)?;
        run.submit(add(&row, &row, 2).cores(1..2))?;
    }
    run.submit(add(&last, &short.slice(0, ..1)?, 0).cores(3..4))?;
    run.start(&upload, ())?;
    run.submit(add(&last, &short.slice(0, 1..2)?, 0).cores(3..4))?;
    run.call(Command::new(0))?;
    assert_eq!(bump::first_words(&short)?[..3], [1, 11, 2]);
    Ok(())
}
