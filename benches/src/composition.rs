//! What a switch and a recorded step cost, and how recording and loading grow.

use komorebi::{
    Buffer, Command, Format, Load, Program, Session, Tensor, include_kernels,
    ndarray::Array2,
    ops::{Gemv, Weights},
};

use crate::measure::{Outcome, median, seconds};

komorebi::handlers!("../kernels/steps/handlers.h");

/// A program with as many buffers as a matmul can have.
fn program(name: &str) -> Outcome<Program> {
    let program = Program::builder(name).kernels(include_kernels!("../kernels/steps"));
    let buffers = (0..8).map(|index| Buffer::tiles(index, 8, Format::Bf16));
    Ok(buffers.fold(program, |program, buffer| program.buffer(buffer)).build()?)
}

/// The modelled and the real microseconds of a command, when these programs take turns.
fn called(session: &Session, programs: &[Program], command: &Command) -> Outcome<[f64; 2]> {
    let run = session.load(programs.iter().fold(Load::new(&programs[0]), Load::and))?;
    let (mut modelled, mut real) = (Vec::new(), Vec::new());
    for program in programs.iter().cycle().take(200) {
        let mut event = None;
        real.push(1e6 * seconds(|| event = Some(run.call(command.clone().program(program)))));
        modelled.extend(event.transpose()?.map(|event| event.elapsed().microseconds()));
    }
    Ok([modelled, real].map(median))
}

/// The seconds to record and to load so many steps, and the modelled microseconds of each.
fn recorded(session: &Session, state: &Tensor, steps: usize, cores: usize) -> Outcome<[f64; 3]> {
    let (mut sequence, program, mut replay) = (session.record("steps"), program("steps")?, None);
    let position = sequence.uses(&program.on(0..cores)).input::<u32>();
    let record = seconds(|| (0..steps).for_each(|_| _ = sequence.call(Step { state, position })));
    let load = seconds(|| replay = Some(sequence.load()));
    let ended = replay.transpose()?.map(|replay| replay.run([7])).transpose()?;
    Ok([record, load, ended.map_or(0.0, |it| it.elapsed().microseconds()) / steps as f64])
}

pub fn run() -> Outcome {
    let session = Session::open()?;
    let state = &session.zeros([32, 32], Format::Bf16)?;
    let programs = [program("first")?, program("second")?];
    println!("| cores | a command | a switch adds | a recorded step adds | a switch on the host |");
    println!("|---|---|---|---|---|");
    for cores in [1, 8, session.cores()] {
        let command = Step { state, position: 7 }.on(0..cores);
        let (plain, switched) =
            (called(&session, &programs[..1], &command)?, called(&session, &programs, &command)?);
        let step = recorded(&session, state, 1000, cores)?[2];
        println!(
            "| {cores} | {:.2} us (modelled) | {:.2} us (modelled) | {:.2} us (modelled) | {:.0} us |",
            plain[0],
            switched[0] - plain[0],
            step - plain[0],
            switched[1] - plain[1]
        );
    }

    let weights = Weights::pack(&session, &Array2::<f32>::eye(64), Format::Bf16)?;
    let x = Gemv::builder(&weights, 1).plan(&session)?.output()?;
    println!("\n| steps | handlers: record | load | gemvs through temporaries: record | load |");
    println!("|---|---|---|---|---|");
    for steps in [100, 1000, 10_000, 65_535] {
        let [record, load, _] = recorded(&session, state, steps, 1)?.map(|seconds| 1e3 * seconds);
        let (mut chain, mut last, mut replay) = (session.record("chain"), Ok(x.clone()), None);
        let record_ops = 1e3
            * seconds(|| last = (0..steps).try_fold(x.clone(), |x, _| chain.gemv(&weights, &x)));
        let load_ops = 1e3 * seconds(|| replay = Some(chain.load()));
        last.and(replay.transpose())?;
        println!(
            "| {steps} | {record:.2} ms | {load:.1} ms | {record_ops:.1} ms | {load_ops:.1} ms |"
        );
    }
    Ok(())
}
