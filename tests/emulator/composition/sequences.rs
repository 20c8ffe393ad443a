//! Recorded sequences of small handlers. `random.rs` records ops.

use std::time::Duration;

use komorebi::{Command, Error, Format, Layout, Result, Sequence, Session};
use test_support::{
    PATIENCE,
    bump::{self, Bump, Fail, add},
};

use super::{refused, session, small};

fn record(session: &Session, name: &str) -> Result<Sequence> {
    let mut sequence = session.record(name);
    sequence.uses(&bump::program("bump")?.on(0..2));
    Ok(sequence)
}

#[test]
fn a_long_sequence_runs_every_step_in_order_on_two_temporaries_worth_of_memory() -> Result<()> {
    let session = session();
    let (mut long, state) = (record(&session, "long")?, bump::rows(&session, &[0, 5])?);
    let (amount, mut latest) = (long.input::<u32>(), state.clone());
    for step in 0..1500 {
        let next = long.temporary_like(&state)?;
        long.call(add(&latest, &next, amount).cores(step % 2..step % 2 + 1));
        latest = next;
    }
    let long = long.call(add(&latest, &state, 0)).load()?;
    assert_eq!((long.run([1])?.steps(), long.run([2])?.steps()), (1501, 1501));
    assert_eq!(bump::first_words(&state)?, [4500, 4505]);
    assert_eq!(long.temporary_bytes(), 2 * 2 * 64);
    Ok(())
}

#[test]
fn an_untimed_sequence_has_the_same_result_and_no_time() -> Result<()> {
    let session = session();
    for untimed in [false, true] {
        let (mut twice, state) = (record(&session, "twice")?, bump::rows(&session, &[1, 5])?);
        if untimed {
            twice.untimed();
        }
        let twice = twice.call(add(&state, &state, 2)).call(add(&state, &state, 3)).load()?;
        let times =
            [twice.run(())?.elapsed(), twice.loaded().call(add(&state, &state, 4))?.elapsed()];
        assert_eq!(times.map(|time| time.is_known()), [!untimed; 2]);
        assert_eq!(bump::first_words(&state)?, [10, 14]);
    }
    Ok(())
}

#[test]
fn loops_nest_take_their_counts_from_scalars_and_may_have_no_rounds() -> Result<()> {
    let session = session();
    let (mut step, state) = (record(&session, "triangle")?, bump::rows(&session, &[0])?);
    let (rows, width, mut inner) = (step.input::<u32>(), step.variable(0), None);
    let outer = step.repeat(rows, |step| {
        inner = Some(step.repeat(width, |step| {
            step.call(add(&state, &state, 1));
            Ok(())
        })?);
        step.report(width).add(width, 1);
        step.repeat(0, |step| {
            step.set(width, 99);
            Ok(())
        })?;
        Ok(())
    })?;
    step.call(add(&state, &state, 1000));
    let step = step.load()?;
    let ended = step.run([5])?;
    assert_eq!((ended.rounds(outer), ended.rounds(inner.unwrap()), ended.value(width)), (5, 4, 5));
    assert_eq!((ended.reports(), ended.reached_count(outer)), (&[0, 1, 2, 3, 4][..], true));
    assert_eq!(step.run([0])?.steps(), 1);
    assert_eq!(bump::first_words(&state)?, [2010]);
    Ok(())
}

#[test]
fn reaching_the_count_is_an_outcome_and_sequences_that_load_together_take_turns() -> Result<()> {
    let session = session();
    let (program, state) = (bump::program("bump")?, &bump::rows(&session, &[0])?);
    let (mut climb, mut jump) = (session.record("climb"), session.record("jump"));
    let (limit, high) = (climb.input(), climb.variable(false));
    let rounds = climb.repeat_until((high, true), 4, |step| {
        let bump = Bump {
            source: state,
            result: state,
            amount: 1,
            limit,
            unused: true,
            twice: false,
            note: 0.0,
        };
        step.call(bump).result(high);
        Ok(())
    })?;
    jump.uses(&program).call(add(state, state, 100));
    let [climb, jump] = Sequence::load_together([&climb, &jump])?;
    for (limit, expected) in [(4, (4, false)), (7, (3, false)), (50, (4, true))] {
        let ended = climb.run([limit])?;
        assert_eq!((ended.rounds(rounds), ended.reached_count(rounds)), expected);
    }
    let starts = [jump.start(())?, climb.start([113])?];
    climb.loaded().submit(add(state, state, 1000))?;
    assert_eq!(climb.wait(starts[1], PATIENCE)?.rounds(rounds), 2);
    assert_eq!(bump::first_words(state)?, [1113]);
    Ok(())
}

#[test]
fn a_temporary_from_outside_a_loop_keeps_its_memory_through_all_rounds() -> Result<()> {
    let session = session();
    let (mut step, state) = (record(&session, "kept")?, bump::rows(&session, &[1])?);
    let kept = step.temporary_like(&state)?;
    step.call(add(&state, &kept, 10));
    step.repeat(3, |step| {
        step.call(add(&kept, &state, 0));
        let later = step.temporary_like(&state)?;
        step.call(add(&state, &later, 500)).call(add(&later, &state, 0));
        Ok(())
    })?;
    step.load()?.run(())?;
    assert_eq!(bump::first_words(&state)?, [511]);
    Ok(())
}

#[test]
fn independent_steps_overlap_and_one_with_positional_arguments_keeps_its_place() -> Result<()> {
    let session = session();
    let [a, b] = &bump::rows(&session, &[0; 200])?.split(0, [100, 100])?;
    let time = |second, between: Option<Command>| {
        let mut step = record(&session, "pair")?;
        step.call(add(a, a, 1).cores(0..1));
        between.into_iter().for_each(|command| _ = step.call(command));
        Result::<_>::Ok(
            step.call(add(second, second, 1).cores(1..2)).load()?.run(())?.elapsed().microseconds(),
        )
    };
    let (together, dependent) = (time(b, None)?, time(a, None)?);
    assert!(together < 0.6 * dependent, "{together} and {dependent}");
    assert!(time(b, Some(Command::new(0).cores(1..2)))? > dependent);
    Ok(())
}

#[test]
fn a_fault_a_deadlock_and_a_late_step_are_reported_with_the_steps_label() -> Result<()> {
    let session = session();
    let source = &bump::rows(&session, &[0])?;
    let mut step = record(&session, "token")?;
    let how = step.input();
    // The failing step is not in the first graph.
    (0..100).for_each(|_| _ = step.call(add(source, source, 1)).label("fine"));
    step.call(Fail { source, how }).label("qkv").deadline(Duration::from_micros(50));
    for (how, code) in
        [(bump::WRITE, "read-only"), (bump::DEADLOCK, "deadlock"), (bump::DAWDLE, "deadline")]
    {
        refused(step.load()?.run([how]), code, &["step 101, `qkv` (`fail`) of sequence `token`"]);
    }
    Ok(())
}

#[test]
fn a_step_that_outlasts_the_hosts_timeout_is_named_with_the_setting_to_raise() -> Result<()> {
    let program = bump::program("bump")?.on(0..1);
    session().check(&program)?.compile()?;
    let session = small().timeout(Duration::from_secs(2)).open()?;
    let (mut step, source) = (session.record("token"), &bump::rows(&session, &[0])?);
    step.uses(&program).call(Fail { source, how: bump::DAWDLE }).label("qkv");
    let step = step.deadline(Duration::from_millis(2100)).load()?;
    let label = "step 1, `qkv` (`fail`) of sequence `token`";
    refused(step.wait(step.start(())?, Duration::from_micros(100)), "timeout", &[label]);
    match step.run(()) {
        // On a quick host the device's clock gets there first.
        Err(error) if error.code() == "deadline" => assert!(error.to_string().contains(label)),
        late => refused(late, "timeout", &[label, "`Sequence::deadline`", "`Replay`"]),
    }
    Ok(())
}

#[test]
fn starts_are_ordered_by_positional_tensors_too_and_each_is_waited_for_by_its_own() -> Result<()> {
    let session = session();
    let (slow, state) = (bump::rows(&session, &[0; 200])?, bump::rows(&session, &[0])?);
    let (mut first, mut second) = (record(&session, "first")?, record(&session, "second")?);
    first.call(add(&slow, &slow, 1).cores(0..1)).call(Command::new(0).args([&state]).cores(0..1));
    second.call(add(&state, &state, 1).cores(1..2));
    let [first, second] = Sequence::load_together([&first, &second])?;
    let start = first.start(())?;
    second.run(())?;
    assert_eq!(first.wait(start, Duration::ZERO)?.steps(), 2);
    refused(second.wait(start, PATIENCE), "unknown-handle", &["no start of sequence `second`"]);
    Ok(())
}

#[test]
fn a_start_can_be_waited_for_again_and_cancelled() -> Result<()> {
    let session = session();
    let mut step = record(&session, "endless")?;
    let state = bump::rows(&session, &[0])?;
    let rounds = step.repeat(1 << 30, |step| {
        step.call(add(&state, &state, 1));
        Ok(())
    })?;
    let step = step.load()?;
    let start = step.start(())?;
    refused(step.wait(start, Duration::from_micros(100)), "timeout", &["sequence `endless`"]);
    step.loaded().cancel(start)?;
    let ended = step.wait(start, PATIENCE)?;
    assert!(ended.cancelled() && !ended.reached_count(rounds));
    assert_eq!(bump::first_words(&state)?, [ended.steps()]);
    Ok(())
}

#[test]
fn a_mistake_in_a_sequence_is_refused_at_its_step_before_anything_runs() -> Result<()> {
    let session = session();
    let state = bump::rows(&session, &[0, 0])?;
    let mut other = session.record("other");
    let (foreign_scalar, foreign_rows) = (other.input::<u32>(), other.temporary_like(&state)?);
    let mistake = |write: &dyn Fn(&mut Sequence) -> Result<()>, code, words: &[&str]| {
        let mut step = record(&session, "wrong").unwrap();
        step.call(add(&state, &state, 1));
        refused(write(&mut step).and_then(|()| step.load()), code, words);
    };
    let call = |command: Command, code, words: &[&str]| {
        mistake(&|step| Ok(_ = step.call(command.clone()).label("here")), code, words);
    };
    call(Command::new("bumb"), "unknown-handler", &["sequence `wrong`, step 2, `here`", "`bump`?"]);
    call(add(&state, &state, 1).cores(0..3), "bad-group", &["step 2, `here`"]);
    call(add(&state, &state, 1).arg("amount", -1), "argument", &["step 2, `here`", "`amount`"]);
    call(add(&state, &state, foreign_scalar), "script", &["step 2", "scalar of another sequence"]);
    call(add(&state, &foreign_rows, 1), "script", &["temporary of another sequence"]);
    let half_written = |step: &mut Sequence| {
        let rows = step.temporary_like(&state)?;
        step.call(add(&state.slice(0, 1..)?, &rows.slice(0, 1..)?, 1)).call(add(&rows, &state, 1));
        Ok(())
    };
    mistake(&half_written, "command", &["step 3", "reads a temporary of shape [2, 16]"]);
    let perhaps_written = |step: &mut Sequence| {
        let (rows, count) = (step.temporary_like(&state)?, step.input::<u32>());
        step.repeat(count, |step| Ok(_ = step.call(add(&state, &rows, 1))))?;
        Ok(_ = step.call(add(&rows, &state, 1)))
    };
    mistake(&perhaps_written, "command", &["step 3", "may have no rounds"]);
    mistake(
        &|step| Ok((0..6).for_each(|_| _ = step.input::<f64>())),
        "script",
        &["12 words", "10 fit"],
    );
    mistake(&|step| Ok((0..15).for_each(|_| _ = step.variable(0))), "script", &["over 14 words"]);
    mistake(&|step| Ok(_ = step.barrier().label("late")), "script", &["`label` follows no step"]);
    mistake(
        &|step| step.repeat(u32::MAX, |_| Ok(())).map(drop),
        "script",
        &["at most 2147483647 rounds"],
    );
    mistake(
        &|step| Ok((0..65_535).for_each(|_| _ = step.call(Command::new(0)))),
        "script",
        &["over 65535 steps"],
    );
    let countdown = |step: &mut Sequence| {
        let count = step.input::<u32>();
        step.repeat(count, |step| Ok(_ = step.add(count, u32::MAX))).map(drop)
    };
    mistake(&countdown, "script", &["changes the scalar that is its count"]);
    let two_results = |step: &mut Sequence| {
        let (a, b) = (step.variable(0), step.variable(0));
        Ok(_ = step.result::<u32>(a).result::<u32>(b))
    };
    mistake(&two_results, "script", &["step 1 has two results"]);
    let x = session.zeros([4], Format::F32)?;
    assert_eq!(
        other.axpy(f32::NAN, &x, &x).map_err(|it| it.to_string().contains("alpha")),
        Err(true)
    );
    refused(other.temporary([1 << 19, 1 << 18], Format::F32), "out-of-dram", &[]);
    assert_eq!(bump::first_words(&state)?, [0, 0]);

    refused(foreign_rows.read::<u32, komorebi::ndarray::Ix2>(), "shape", &["is a temporary"]);
    refused(
        other.temporary_in([1, 4], Format::U32, Layout::Sharded),
        "shape",
        &["cannot be sharded"],
    );
    let other = other.uses(&bump::program("bump")?).load()?;
    refused(other.run(()), "script", &["has 1 input and is given 0"]);
    refused(other.run([0.5]), "script", &["input 0 is a `uint32_t`, and 0.5 is given"]);
    refused(
        other.loaded().call(add(&state, &state, foreign_scalar)),
        "command",
        &["scalar of a sequence"],
    );
    refused(
        other.loaded().call(add(&state, &foreign_rows, 1)),
        "command",
        &["temporary of a sequence"],
    );
    assert!(matches!(session.record("busy").load(), Err(Error::Busy)));
    Ok(())
}
