//! A recorded sequence.

use komorebi::{Result, ndarray::Ix2};
use test_support::bump::{self, Bump, add};

use crate::target;

#[test]
fn a_sequence_of_several_graphs_takes_scalars_switches_programs_and_loops_until_a_value()
-> Result<()> {
    let session = target::session();
    let (left, right) = (bump::program("left")?.on(0..2), bump::program("right")?.on(1..3));
    let state = bump::rows(&session, &[1, 100])?;

    let mut step = session.record("climb");
    let (amount, twice, note) = (step.input::<u32>(), step.input::<bool>(), step.input::<f64>());
    let (high, between) = (step.variable(false), step.temporary_like(&state)?);
    step.call(add(&state, &between, 1).program(&right));
    let climb = step.repeat_until((high, true), 5, |step| {
        let bump = Bump {
            source: &between,
            result: &between,
            amount,
            limit: 12,
            unused: false,
            twice,
            note,
        };
        step.call(bump.on(0..2).program(&left)).result(high);
        Ok(())
    })?;
    step.call(
        Bump { source: &between, result: &state, amount: 0, limit: 0, unused: true, twice, note }
            .on(0..1)
            .program(&left),
    );

    let replay = step.load()?;
    let ended = replay.run((3, true, 0.1))?;
    assert_eq!((ended.rounds(climb), ended.reached_count(climb), ended.steps()), (2, false, 4));
    assert_eq!(bump::first_words(&state)?, [14, 113]);
    let words = state.read::<u32, Ix2>()?;
    assert_eq!(f64::from_bits(u64::from(words[[1, 2]]) << 32 | u64::from(words[[1, 1]])), 0.1);
    replay.loaded().stop()
}
