//! What the runtime itself costs on the host, with a program loaded on the whole grid.

use komorebi::{Command, Format, Program, Session, include_kernels};

use crate::{
    Outcome,
    kernels::add,
    measure::{TIMEOUT, median, seconds},
};

const PIPELINED: usize = 100_000;

pub fn run() -> Outcome {
    let program = Program::builder("empty")
        .kernels(include_kernels!("../examples/handlers/kernels"))
        .build()?;
    let mut loads = Vec::new();
    for _ in 0..8 {
        let (session, mut run) = (Session::open()?, None);
        loads.push(seconds(|| run = Some(session.load(&program))));
        run.transpose()?;
    }

    let session = Session::open()?;
    let tiles = || session.zeros([32 * session.cores(), 32], Format::Bf16);
    let plain = add(&session, [&tiles()?, &tiles()?, &tiles()?])?;
    let launch = |_| seconds(|| _ = session.launch(&plain, TIMEOUT).expect("it is right"));
    let launch = median((0..40).map(launch).collect()) * 1e3;

    let run = session.load(&program)?;
    let submit = |cores: usize| run.submit(Command::new(0).cores(0..cores)).expect("it is valid");
    let round_trip = |cores, times| {
        let once = |_| seconds(|| _ = run.wait(submit(cores), TIMEOUT).expect("it is empty"));
        median((0..times).map(once).collect()) * 1e6
    };
    let pipeline = |_| {
        seconds(|| {
            (0..PIPELINED).for_each(|_| _ = submit(1));
            run.drain(TIMEOUT).expect("they are empty");
        })
    };
    let cores = session.cores();
    println!("| median of | figure |\n|---|---|");
    println!(
        "| an empty command's round trip, to 1 core of {cores} | {:.1} us |",
        round_trip(1, 20_000)
    );
    println!("| the same, to all {cores} | {:.0} us |", round_trip(cores, 1000));
    let rate = PIPELINED as f64 / median((0..5).map(pipeline).collect());
    println!("| empty commands to 1 core, pipelined | {rate:.0} a second |");
    println!("| a warm load of {cores} cores, in a new session | {:.0} ms |", median(loads) * 1e3);
    println!("| a plain launch that adds a tile on each of {cores} cores | {launch:.1} ms |");
    Ok(())
}
