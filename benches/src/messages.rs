//! A million forwards of 64-byte messages over the whole grid, each run checked against a replay.

use komorebi::{
    Command, Dynamic, Format, Layout, Program, Session, include_kernels, ndarray::Array2,
};

use crate::{
    Outcome,
    measure::{TIMEOUT, median, seconds},
};

const FORWARDS: usize = 1_000_000;
const COUNTERS: usize = 2;
const RUNS: usize = 3;

fn mix(state: u32) -> u32 {
    let state = (state ^ state >> 15).wrapping_mul(2_246_822_519).wrapping_add(1);
    state ^ state >> 13
}

/// Each core's visits, and their sum of states. A lost or doubled message changes both.
fn replay(ranks: usize, messages: usize, hops: usize) -> Array2<u32> {
    let mut totals = Array2::<u32>::zeros((ranks + COUNTERS, 2));
    for mut state in 0..messages as u32 {
        for _ in 0..=hops {
            state = mix(state);
            let mut rank = totals.row_mut(state as usize % ranks);
            rank[0] += 1;
            rank[1] = rank[1].wrapping_add(state);
        }
    }
    totals
}

pub fn run() -> Outcome {
    let session = Session::open()?;
    let ranks = session.cores().saturating_sub(COUNTERS);
    let totals = session.zeros_in([session.cores(), 2], Format::U32, Layout::Sharded)?;
    let program = Program::builder("messages")
        .kernels(include_kernels!("kernels/messages"))
        .dynamic(Dynamic::new(1).counters(COUNTERS));
    let run = session.load(&program.build()?)?;

    println!("| live messages | forwards | wall time, median of {RUNS} | device time |");
    println!("|---|---|---|---|");
    for each in [8, 500] {
        let (messages, mut times, mut device) = (each * ranks, Vec::new(), String::new());
        let hops = FORWARDS.div_ceil(messages);
        let expected = replay(ranks, messages, hops);
        for _ in 0..RUNS {
            let (handle, mut event) =
                (run.submit(Command::new(1).args((&totals, each, hops)))?, None);
            times.push(seconds(|| event = Some(run.wait(handle, TIMEOUT))));
            device = event.expect("it was timed")?.elapsed().to_string();
            if totals.read::<u32, _>()? != expected {
                return Err("messages were lost or duplicated".into());
            }
        }
        println!("| {messages} | {} | {:.2} s | {device} |", messages * hops, median(times));
    }
    Ok(())
}
