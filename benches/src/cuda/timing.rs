//! Timing our side and a peer's in turns.

use std::time::Instant;

use komorebi::{Command, Load, ops::Plan};

use super::peers::Peers;
use crate::measure::{Outcome, TIMEOUT, median};

/// Calls rotate through this many bytes of copies of their operands: several times any GPU's L2.
pub const ROTATED_BYTES: usize = 1 << 30;
const TURNS: usize = 3;
const CALLS: usize = 64;

/// How many copies of operands of this size there are.
pub fn copies(bytes: usize) -> usize {
    ROTATED_BYTES.div_ceil(bytes).min(CALLS)
}

/// The median seconds of some calls, after one to warm up.
pub fn timed(calls: usize, mut work: impl FnMut() -> Outcome) -> Outcome<f64> {
    work()?;
    let once = |_| {
        let start = Instant::now();
        work().map(|()| start.elapsed().as_secs_f64())
    };
    Ok(median((0..calls).map(once).collect::<Outcome<_>>()?))
}

/// The seconds of one of our commands, which are taken in turn.
pub fn our_time(plan: &impl Plan, commands: &[Command]) -> Outcome<f64> {
    let run = plan.session().load(Load::new(plan.program()).deadline(TIMEOUT))?;
    let batch = timed(5, || {
        let all = commands.iter().cycle().take(CALLS).map(|one| one.clone().exclusive());
        run.submit_many(all)?;
        run.drain(TIMEOUT)?;
        Ok(())
    })?;
    run.stop()?;
    Ok(batch / CALLS as f64)
}

/// The seconds of a peer's `call(number)`.
pub fn peer_time(peers: &Peers, mut call: impl FnMut(usize) -> Outcome) -> Outcome<f64> {
    let batch = timed(5, || {
        (0..CALLS).try_for_each(&mut call)?;
        Ok(peers.stream.synchronize()?)
    })?;
    Ok(batch / CALLS as f64)
}

/// The median seconds of each side.
pub fn race(
    mut ours: impl FnMut() -> Outcome<f64>,
    mut theirs: impl FnMut() -> Outcome<f64>,
) -> Outcome<[f64; 2]> {
    let turns = (0..TURNS).map(|_| Ok([ours()?, theirs()?])).collect::<Outcome<Vec<_>>>()?;
    Ok([0, 1].map(|side| median(turns.iter().map(|turn| turn[side]).collect())))
}

pub fn name(plan: &impl Plan) -> String {
    format!("{} on {}", plan.candidate().name, plan.candidate().cores)
}

pub fn row(work: &str, candidate: &str, peer: &str, [ours, theirs]: [f64; 2]) {
    let (ratio, ours, theirs) = (theirs / ours, ours * 1e6, theirs * 1e6);
    println!("| {work} | {candidate} | {ours:.1} | {peer} | {theirs:.1} | {ratio:.2} |");
}
