//! Submitting, ordering and waiting.

use std::{
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use komorebi::{
    Command, Error, Event, Format, Kernel, Layout, Load, Run, Session, Tensor,
    ndarray::{Array2, Array3},
};
use test_support::{PATIENCE, call, emulator};

use super::probe;

/// Turns of `work` that take far longer than dispatching a command.
const LONG: u32 = 20_000;

fn loaded() -> (Session, Run) {
    let session = emulator().open().unwrap();
    let run = session.load(&probe().build().unwrap()).unwrap();
    (session, run)
}

fn work(turns: u32) -> Command {
    Command::new("work").args([turns]).result()
}

/// The cycles at which each command's leader began it.
fn starts(run: &Run, commands: impl IntoIterator<Item = Command>) -> Vec<u32> {
    let events = run.wait_all(&run.submit_many(commands).unwrap(), PATIENCE).unwrap();
    events.iter().map(|event| event.result().unwrap()).collect()
}

fn pages(count: usize, first: u32) -> Array3<u32> {
    Array3::from_shape_fn((count, 32, 32), |(page, row, column)| {
        first + (page * 1024 + row * 32 + column) as u32
    })
}

#[test]
fn the_shared_types_can_cross_threads() {
    fn check<T: Send + Sync + 'static>() {}
    check::<(Session, Tensor, Run, Command, Event, Error, komorebi::Program)>();
}

#[test]
fn each_of_ten_arguments_arrives_as_its_32_bits() {
    let (session, run) = loaded();
    let tensor = session.zeros([1], Format::U8).unwrap();
    let expected = [tensor.address(), u32::MAX, (-5_i32) as u32, 1.5_f32.to_bits(), 7, 6, 7, 8, 9];
    for (index, expected) in (1..).zip(expected) {
        let args = (index, &tensor, u32::MAX, -5, 1.5, 7_usize, 6, 7, 8, 9);
        let event = call(&run, Command::new("echo").cores(0..1).args(args).result()).unwrap();
        assert_eq!(event.result(), Some(expected));
        assert!(event.elapsed().is_modelled() && event.elapsed().cycles() > 0);
    }
    assert_eq!(call(&run, Command::new("echo").args([9]).result()).unwrap().result(), Some(0));
    assert_eq!(call(&run, Command::new("echo").args((1, 5))).unwrap().result(), None);
}

#[test]
fn a_command_reaches_exactly_its_group_and_each_core_has_its_own_statics() {
    let (session, run) = loaded();
    let groups = [0..1, 5..9, 10..14, 12..36, 7..101, 119..120, 0..120];
    run.submit_many(groups.clone().map(|cores| Command::new("calls").cores(cores))).unwrap();
    for core in 0..session.cores() {
        let event = call(&run, Command::new("calls").cores(core..core + 1).result()).unwrap();
        let expected = 1 + groups.iter().filter(|group| group.contains(&core)).count();
        assert_eq!(event.result(), Some(expected as u32), "core {core}");
    }
}

#[test]
fn far_more_commands_than_the_rings_hold_run_in_order() {
    let (_session, run) = loaded();
    let calls = starts(&run, (0..6000).map(|_| Command::new("calls").cores(3..5).result()));
    assert!(calls.into_iter().eq(1..=6000));
    (0..700).for_each(|_| _ = run.submit(Command::new(0).cores(0..1)).unwrap());
    assert_eq!(run.drain(PATIENCE).unwrap(), 700);
    assert_eq!(run.drain(PATIENCE).unwrap(), 0);
}

#[test]
fn an_exclusive_command_waits_for_earlier_ones_and_holds_back_later_ones() {
    let (_session, run) = loaded();
    // Core 1 is busy with the first, and only the second command links it to core 2.
    let chain =
        |second: Command| starts(&run, [work(LONG).cores(1..2), second, work(0).cores(0..1)]);
    let plain = chain(work(0).cores(0..2));
    assert!(plain[2] - plain[0] < LONG, "{plain:?}");
    let exclusive = chain(work(LONG).cores(0..2).exclusive());
    assert!(exclusive[1] - exclusive[0] > 4 * LONG, "{exclusive:?}");

    // The leader is done at once, and the later command must still wait for core 1.
    let held = starts(&run, [work(LONG).cores(1..2).exclusive(), work(0).cores(0..2)]);
    assert!(held[1] - held[0] > 4 * LONG, "{held:?}");
}

#[test]
fn after_orders_commands_on_different_cores_however_many_it_names() {
    let (_session, run) = loaded();
    for slow in 0..7 {
        let earlier = (0..7)
            .map(|core| work(if core == slow { 4 * LONG } else { LONG }).cores(core..core + 1));
        let earlier = run.submit_many(earlier).unwrap();
        let last =
            earlier.iter().fold(work(0).cores(50..51), |command, &handle| command.after(handle));
        let began = call(&run, last).unwrap().result().unwrap();
        let slow = run.poll(earlier[slow]).unwrap().unwrap();
        assert!(began - slow.result().unwrap() > 16 * LONG);
    }
}

#[test]
fn queued_commands_take_the_lowest_free_cores_and_a_narrow_one_overtakes() {
    let (_session, run) = loaded();
    let commands =
        [work(LONG).cores(10..20), work(LONG).queued(30), work(0).queued(100), work(0).queued(10)];
    let events = run.wait_all(&run.submit_many(commands).unwrap(), PATIENCE).unwrap();
    assert_eq!(
        events.iter().map(Event::cores).collect::<Vec<_>>(),
        [10..20, 20..50, 0..100, 0..10]
    );
    assert!(events[3].result() < events[2].result());
}

#[test]
fn wait_any_returns_what_ends_first() {
    let (_session, run) = loaded();
    let handles = run.submit_many([work(LONG).cores(0..1), work(0).cores(1..2)]).unwrap();
    assert_eq!(run.wait_any(&handles, PATIENCE).unwrap().handle(), handles[1]);
    assert_eq!(run.poll(handles[0]).unwrap(), None);
    let polls = (0..100).find(|_| run.poll(handles[0]).unwrap().is_some());
    assert!(polls.is_some_and(|polls| polls > 3), "{polls:?}");
}

#[test]
fn a_counting_loop_costs_the_cards_eight_cycles_and_outlives_a_timeout() {
    let (_session, run) = loaded();
    let handle = run.submit(work(1_000_000).cores(0..1)).unwrap();
    let Err(Error::Timeout(report)) = run.wait(handle, Duration::from_millis(1)) else {
        panic!("no timeout")
    };
    assert!(report.title.starts_with("command 1 (`work`) has not ended"), "{report}");
    let cycles = run.wait(handle, PATIENCE).unwrap().elapsed().cycles();
    assert!((8_000_000..8_010_000).contains(&cycles), "{cycles}");
}

#[test]
fn several_programs_each_count_cores_from_their_own_first() {
    let session = emulator().open().unwrap();
    let build =
        |tag: usize| probe().core_args(Kernel::Writer, move |core| [tag + core]).build().unwrap();
    let (left, right) = (build(100), build(200));
    let run = session.load(Load::new(&left.on(3..8)).and(&right.on(20..70))).unwrap();
    let who = || Command::new("who").cores(2..4).result();
    assert_eq!(call(&run, who().program(&left)).unwrap().result(), Some(102_002));
    assert_eq!(call(&run, who().program(&right)).unwrap().result(), Some(202_002));
    assert!(matches!(run.submit(who()), Err(Error::Command { .. })));
    assert!(matches!(
        run.submit(who().cores(0..6).program(&left)),
        Err(Error::BadGroup { available: 5, .. })
    ));
    run.stop().unwrap();
}

#[test]
fn tensors_are_read_and_written_between_the_commands_around_them() {
    let (session, run) = loaded();
    let source = session.tensor(&pages(20, 0), Format::U32).unwrap();
    let copies = [(); 2].map(|()| session.zeros([20, 32, 32], Format::U32).unwrap());
    let copy = |to| run.submit(Command::new("copy").cores(0..7).args((&source, to, 20))).unwrap();
    copy(&copies[0]);
    source.write(&pages(20, 77)).unwrap();
    copy(&copies[1]);
    assert_eq!(copies[1].read::<u32, _>().unwrap(), pages(20, 77));
    assert_eq!(copies[0].read::<u32, _>().unwrap(), pages(20, 0));
}

#[test]
fn a_page_in_a_buffer_keeps_its_bytes_whoever_then_changes_its_source() {
    let (session, run) = loaded();
    let other = session.tensor(&pages(1, 900), Format::U32).unwrap();
    let changes: [&dyn Fn(Tensor); 4] = [
        &|source| source.write(&pages(1, 900)).unwrap(),
        &|source| source.write_pages(0, &[9; 4096]).unwrap(),
        &|source| {
            _ = call(&run, Command::new("copy").cores(1..2).args((&other, &source, 1))).unwrap()
        },
        &drop,
    ];
    for change in changes {
        let source = session.tensor(&pages(1, 5), Format::U32).unwrap();
        call(&run, Command::new("hold").cores(0..1).args([&source])).unwrap();
        change(source);
        assert_eq!(
            call(&run, Command::new("held").cores(0..1).result()).unwrap().result(),
            Some(5)
        );
    }
}

#[test]
fn a_dropped_tensor_is_not_reused_until_earlier_commands_have_ended() {
    let (session, run) = loaded();
    let (source, copy) = (
        session.tensor(&pages(4, 1), Format::U32).unwrap(),
        session.zeros([4, 32, 32], Format::U32).unwrap(),
    );
    let address = source.address();
    run.submit(Command::new("copy").args((address, &copy, 4))).unwrap();
    drop(source);
    let newcomer = session.tensor(&pages(4, 500), Format::U32).unwrap();
    assert_ne!(newcomer.address(), address);
    assert_eq!(copy.read::<u32, _>().unwrap(), pages(4, 1));
    assert_eq!(session.zeros([4, 32, 32], Format::U32).unwrap().address(), address);
}

#[test]
fn an_address_cast_to_a_pointer_means_each_cores_own_l1() {
    let (session, run) = loaded();
    let squares = session.zeros_in([120, 1], Format::U32, Layout::Sharded).unwrap();
    run.submit(Command::new("store").cores(0..100).args([&squares])).unwrap();
    let expected = Array2::from_shape_fn(
        (120, 1),
        |(core, _)| if core < 100 { core * core } else { 0 } as u32,
    );
    assert_eq!(squares.read::<u32, _>().unwrap(), expected);
}

#[test]
fn eight_threads_share_one_run() {
    let (session, run) = loaded();
    thread::scope(|scope| {
        for thread in 0..8_u32 {
            let (session, run) = (&session, &run);
            scope.spawn(move || {
                for turn in 0..40 {
                    let data = pages(2, thread * 10_000 + turn);
                    let (from, to) = (
                        session.tensor(&data, Format::U32).unwrap(),
                        session.zeros([2, 32, 32], Format::U32).unwrap(),
                    );
                    call(run, Command::new("copy").cores(thread..thread + 2).args((&from, &to, 2)))
                        .unwrap();
                    assert_eq!(to.read::<u32, _>().unwrap(), data);
                }
            });
        }
    });
}

#[test]
fn stop_drains_and_drop_aborts_and_either_frees_the_session() {
    let (session, run) = loaded();
    let program = probe().build().unwrap();
    assert!(matches!(session.load(&program), Err(Error::Busy)));
    let handle = run.submit(work(LONG)).unwrap();
    run.stop().unwrap();
    assert_eq!(run.wait(handle, Duration::ZERO).unwrap().cores(), 0..120);
    assert!(matches!(run.submit(work(0)), Err(Error::Stopped)));
    run.stop().unwrap();

    let endless = session.load(Load::new(&program).deadline(Duration::MAX)).unwrap();
    assert!(matches!(endless.wait(handle, PATIENCE), Err(Error::UnknownHandle { .. })));
    endless.poll(endless.submit(work(u32::MAX)).unwrap()).unwrap();
    drop(endless);
    call(&session.load(&program).unwrap(), work(0)).unwrap();
}

#[test]
fn prints_reach_the_host_as_lines_in_both_styles() {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&lines);
    let session = emulator().on_print(move |core, kernel, text| {
        seen.lock().unwrap().push(format!("{core} {kernel}: {text}"))
    });
    let run = session.open().unwrap().load(&probe().build().unwrap()).unwrap();
    call(&run, Command::new("print").cores(4..5)).unwrap();
    assert_eq!(
        *lines.lock().unwrap(),
        ["4 writer: -7 0x00ff   1.50 a  |{} 255 true{}", "4 writer: old ff 1.5"]
    );
}
