//! Ports and reduces, with the program in `kernels/ports`.

use komorebi::{
    Buffer, Command, Format, Kernel, Kernels, Program, Result, Run, Session,
    ndarray::{Array2, Array3, Axis},
};
use test_support::{PATIENCE, call, emulator, repository};

use super::{assert_says, schedules};

const OWN_SLOT: u32 = 99;

fn load(session: &Session, cores: usize) -> Result<Run> {
    let words = |index, pages| Buffer::tiles(index, pages, Format::U32).page_bytes(16);
    let program = Program::builder("ports")
        .kernels(Kernels::folder(repository("tests/emulator/exchange/kernels/ports")))
        .cores(0..cores)
        .buffer(Buffer::tiles(0, 2, Format::F32))
        .buffer(Buffer::tiles(1, 119, Format::F32))
        .buffer(Buffer::tiles(16, 1, Format::F32))
        .buffer(words(3, 1))
        .buffer(words(4, 20))
        .buffer(words(5, 1))
        .fp32_accumulate(true)
        .page_accessor(Kernel::Reader, 4096)
        .page_accessor(Kernel::Writer, 4096);
    session.load(&program.build()?)
}

/// One round, in which each sender has its own slot.
fn send(cores: usize) -> Command {
    Command::new("send").cores(0..cores).args((1, 1, OWN_SLOT, 300)).result()
}

#[test]
fn reduces_over_random_groups_give_the_sum_even_with_more_cores_than_items() -> Result<()> {
    for (session, mut random) in schedules() {
        let numbers = Array3::from_shape_simple_fn((150, 32, 32), || random.below(7) as f32 - 3.0);
        let (tiles, run) = (session.tensor(&numbers, Format::F32)?, load(&session, 120)?);
        let mut cases = Vec::new();
        for case in 0..12 {
            let count = [120, 1, 120].get(case).copied().unwrap_or_else(|| 1 + random.below(40));
            let (first, form) = (random.below(121 - count), case / 2 % 2);
            let items = if case % 2 == 0 { random.below(151) } else { random.below(count) };
            let (stride, radix) =
                if case < 8 { (1, count) } else { (1 + random.below(4), 2 + random.below(5)) };
            let totals = session.zeros([count, 32, 32], Format::F32)?;
            let args = (&tiles, items, &totals, form, stride, radix);
            run.submit(Command::new("sum").cores(first..first + count).args(args).exclusive())?;
            cases.push((totals, count, items, stride, radix));
        }
        for (totals, count, items, stride, radix) in cases {
            let mut expected = Array3::<f32>::zeros((count, 32, 32));
            let mut tiles = numbers.outer_iter();
            for rank in 0..count {
                let mut total =
                    expected.index_axis_mut(Axis(0), rank - rank / stride % radix * stride);
                let share = items / count + usize::from(rank < items % count);
                tiles.by_ref().take(share).for_each(|tile| total += &tile);
            }
            let totals: Array3<f32> = totals.read()?;
            assert!(totals == expected, "{items} items on {count} cores, digit {stride} x {radix}");
        }
    }
    Ok(())
}

#[test]
fn a_slot_can_be_used_again_once_its_receiver_has_answered() -> Result<()> {
    for (session, _) in schedules() {
        let command = send(6).args((10, 10, OWN_SLOT, 50, 0, 1)).exclusive();
        assert_eq!(call(&load(&session, 6)?, command)?.result(), Some(5 * 45_000 + 10 * 15));
    }
    Ok(())
}

#[test]
fn port_commands_need_not_be_exclusive_if_they_overlap_no_other_that_uses_ports() -> Result<()> {
    for (session, _) in schedules() {
        let run = load(&session, 8)?;
        for _ in 0..3 {
            assert_eq!(call(&run, send(4))?.result(), Some(6));
        }
        let plain = || Command::new(0).cores(0..8);
        let first = run.submit_many([plain(), send(4), plain(), send(4).cores(4..8)])?;
        let later = run.submit(send(3).after(first[1]))?;
        let events = run.wait_all(&[first[1], first[3], later], PATIENCE)?;
        assert_eq!(
            events.iter().map(|e| e.result()).collect::<Vec<_>>(),
            [Some(6), Some(6), Some(3)]
        );
    }
    Ok(())
}

#[test]
fn port_commands_that_overlap_are_told_to_be_exclusive() -> Result<()> {
    for (session, _) in schedules() {
        let run = load(&session, 4)?;
        let slow = || send(4).args((1, 1, OWN_SLOT, 20_000));
        run.submit_many([slow(), slow()])?;
        assert_says(
            run.drain(PATIENCE),
            "gave-up",
            &["overlap (sequences 1 and 2)", "`exclusive`"],
        );

        let run = load(&session, 4)?;
        let handles = run.submit_many([slow().exclusive(), slow().exclusive()])?;
        assert_eq!(run.wait(handles[1], PATIENCE)?.result(), Some(6));
    }
    Ok(())
}

#[test]
fn a_slot_that_is_overwritten_before_it_was_taken_is_named() -> Result<()> {
    let cases = [
        ("reader", 3, send(3).args((1, 1, 3))),
        ("reader", 19, send(17).args((1, 1, 19))),
        // The second round comes while the writer, and then compute, still uses the first.
        ("reader", 0, send(2).args((2, 2, OWN_SLOT, 20_000, 5000))),
        ("compute", 0, send(2).args((2, 1, OWN_SLOT, 20_000, 5000, 0, 1))),
    ];
    for (session, _) in schedules() {
        for (kernel, slot, command) in cases.clone() {
            let found = format!(
                "the {kernel} on core 0 finds slot {slot} of buffer 4 overwritten through port 2"
            );
            assert_says(call(&load(&session, 17)?, command.exclusive()), "gave-up", &[&found]);
        }
        assert_eq!(call(&load(&session, 17)?, send(17))?.result(), Some(136));
    }
    Ok(())
}

#[test]
fn too_few_slots_and_a_wait_of_the_kernels_own_are_named() -> Result<()> {
    let session = emulator().open()?;
    let few = "too few arrival slots: it needs 21, and buffer 4 has 20";
    assert_says(call(&load(&session, 22)?, send(22).exclusive()), "gave-up", &[few]);
    let own = "called `gave_up` with code 2 at place 77";
    assert_says(call(&load(&session, 1)?, Command::new("own_wait")), "gave-up", &[own]);

    let total = session.zeros([32, 32], Format::F32)?;
    let nothing = Command::new("sum").args((0, 0, &total, 0, 1, 2)).exclusive();
    call(&load(&session, 2)?, nothing)?;
    let total: Array2<f32> = total.read()?;
    assert!(total.iter().all(|&value| value == 0.0));
    Ok(())
}
