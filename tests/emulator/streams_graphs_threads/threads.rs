//! X280 threads. All cases are in one C file, so it is compiled once.

use std::time::Duration;

use komorebi::{
    Command, Error, Format, Grid, IntoArgs, Layout, Load, Run, Session, Tensor, Thread,
    ndarray::{Array1, Array2},
};
use test_support::{PATIENCE, call, emulator, line_of, repository};

use super::{mix, program, session};

const SOURCE: &str = include_str!("kernels/thread.c");

fn thread(words: impl IntoArgs) -> Thread {
    Thread::new(repository("tests/emulator/streams_graphs_threads/kernels"), "thread.c")
        .words(words)
}

fn load(session: &Session, thread: Thread) -> Run {
    session.load(Load::new(&program()).thread(thread)).unwrap()
}

fn region(session: &Session, words: usize) -> Tensor {
    session.zeros_in([words], Format::U32, Layout::Row).unwrap()
}

fn lines(error: &Error) -> Vec<u32> {
    let labels = error.report().unwrap_or_else(|| panic!("{error}")).labels.iter();
    labels.filter_map(|label| Some(label.site.as_ref()?.line)).collect()
}

#[test]
fn threads_and_the_host_share_the_grid_and_take_the_same_time_on_any_host() {
    let times = [1, 3].map(|threads| {
        let session = emulator().grid(Grid::new(4, 2)).threads(threads).open().unwrap();
        let load = Load::new(&program()).thread(thread([0, 100]).clusters([1, 3]));
        let run = session.load(load.thread(thread([0, 40]).clusters([2]))).unwrap();
        let event = call(&run, Command::new("mix").cores(0..3).args([5]).result()).unwrap();
        assert_eq!(event.result(), Some(mix(3, &[5])));
        [(1, 100), (2, 40), (3, 100)].map(|(cluster, count)| {
            let result = run.thread_result(cluster, PATIENCE).unwrap();
            assert_eq!(
                result.code(),
                (0..count).map(|a0| mix(2, &[a0])).fold(0, u32::wrapping_add)
            );
            assert!(result.words()[0] > 0, "the ring was never full");
            result.elapsed()
        })
    });
    assert_eq!(times[0], times[1]);
}

#[test]
fn a_wrong_command_is_rejected_and_a_short_wait_is_late() {
    let result = load(&session(), thread([1])).thread_result(1, PATIENCE).unwrap();
    // Rejected for its handler, flags and group; done on core 3; then LATE, OK and BAD.
    assert_eq!(result.words(), [3, 1, 3, 2, 3, 3, 0, 3, 3, 0, 5]);
}

#[test]
fn a_missing_flush_or_invalidate_gives_stale_data() {
    let session = session();
    for (flush, invalidate, seen) in [(1, 1, [7, 9]), (0, 1, [0, 9]), (1, 0, [0, 0])] {
        let shared = region(&session, 32);
        let run = load(&session, thread([2, flush, invalidate]).clusters(1..=3).region(&shared));
        assert_eq!(run.thread_result(1, PATIENCE).unwrap().words(), seen);
        for cluster in 1..=3 {
            // Each cluster's four cores, and no others, have added to its global.
            assert_eq!(run.thread_result(cluster, PATIENCE).unwrap().code(), 104);
        }
        let last: Array1<u32> = shared.read().unwrap();
        assert_eq!((last[0], last[16]), (7, 9));
        run.stop().unwrap();
    }
}

#[test]
fn spawned_cores_are_joined_and_each_cluster_has_its_own_region() {
    let session = session();
    let regions = [(); 2].map(|()| region(&session, 4));
    let run = session.load(thread([9]).clusters([3, 2]).region_per_cluster(&regions)).unwrap();
    // OK, FULL, BAD, FULL and OK, and then what core 1 wrote.
    assert_eq!(run.thread_result(2, PATIENCE).unwrap().words(), [0, 1, 5, 1, 0, 21]);
    let read = |region: Tensor| Vec::from_iter::<Array1<u32>>(region.read().unwrap());
    assert_eq!(regions.map(read), [[0, 31, 0, 33], [0, 21, 0, 23]]);
}

#[test]
fn every_core_talks_to_the_x280_core_that_serves_it_under_any_schedule() {
    for seed in 0..4 {
        let session = emulator().grid(Grid::new(5, 3)).schedule_seed(seed).open().unwrap();
        let told = region(&session, 15 * 16);
        let thread = thread([3]).clusters(1..=3).region(&told).serve(4..5, 3, 3).serve_all();
        load(&session, thread).stop().unwrap();
        let told: Array1<u32> = told.read().unwrap();
        for core in 0..15 {
            let server = 4 + if core == 4 { 11 } else { core % 12 };
            assert_eq!(told[16 * core] as usize, 45 * core + 1000 * server, "core {core}");
        }
    }
}

#[test]
fn a_thread_that_crashes_or_never_returns_is_reported_at_its_line() {
    let session = session();
    let small = region(&session, 16);
    for (case, code, line) in [
        (0, "crash", "// past the end"),
        (1, "stack-overflow", "static int recurse"),
        (2, "thread-deadline", "// for ever"),
        (3, "thread-alignment", "// unaligned"),
        (4, "thread-region", "kmx_flush(5)"),
    ] {
        let thread = thread([4, case]).clusters([2]).region(&small);
        let run = load(&session, thread.deadline(Duration::from_millis(5)));
        let error = run.thread_result(2, PATIENCE).unwrap_err();
        assert_eq!((error.code(), lines(&error)), (code, vec![line_of(SOURCE, line)]), "{error}");
        assert!(error.to_string().contains("core 2 of the thread on cluster 2"), "{error}");
    }
    load(&session, thread([1])).stop().unwrap();
}

#[test]
fn a_thread_that_misuses_the_api_fails_and_the_run_goes_on() {
    let session = session();
    for (thread, words) in [
        (thread([4, 5]), "from within a parallel function"),
        (thread([4, 6]), "over 48 words"),
        (thread([5]).deadline(Duration::from_micros(20)), "after its deadline"),
        (thread([8]).clusters([1, 2]), "without calling `kmx_serve`"),
    ] {
        let run = load(&session, thread);
        for error in [run.drain(PATIENCE).unwrap_err(), run.thread_result(1, PATIENCE).unwrap_err()]
        {
            assert!(error.to_string().contains(words), "{error}");
        }
        call(&run, Command::new("mix")).unwrap();
        run.stop().unwrap();
    }
}

#[test]
fn a_tensor_waits_for_a_thread_unless_that_runs_until_stopped() {
    let session = session();
    let counter = session.zeros_in([1, 16], Format::U32, Layout::Sharded).unwrap();
    let load = Load::new(&program()).thread(thread((6, &counter, 5000)));
    let run = session.load(load.thread(thread([5]).clusters([2]).until_stopped())).unwrap();
    let count: Array2<u32> = counter.read().unwrap();
    assert_eq!((count[[0, 0]], run.thread_progress(2).unwrap()), (1, 33));

    let error = run.thread_result(2, Duration::from_micros(50)).unwrap_err();
    assert!(error.to_string().contains("the thread on cluster 2 has not ended"), "{error}");
    assert_eq!(lines(&error), [line_of(SOURCE, "// until told")]);
    run.stop().unwrap();
    assert_eq!(run.thread_result(2, PATIENCE).unwrap().code(), 5);
}

#[test]
fn a_hang_of_a_threads_command_shows_both_sides() {
    let session = session();
    let error = load(&session, thread([7, 5]).serve_all()).stop().unwrap_err();
    let text = error.to_string();
    assert!(text.contains("the thread on cluster 1 cannot finish"), "{text}");
    assert!(text.contains("waits for an answer from its X280 core"), "{text}");
    let question = line_of(include_str!("kernels/writer.cpp"), "// the question");
    assert_eq!(lines(&error), [question, line_of(SOURCE, "~0ull, &event)")]);

    let error = load(&session, thread([7, 5])).stop().unwrap_err();
    assert!(error.to_string().contains("none serves it"), "{error}");

    let counter = session.zeros_in([1, 16], Format::U32, Layout::Sharded).unwrap();
    let load = Load::new(&program()).thread(thread((6, &counter, 1_000_000)));
    let error = session.load(load.deadline(Duration::from_micros(50))).unwrap().stop().unwrap_err();
    assert!(error.to_string().contains("`bump` from the thread on cluster 1 did not"), "{error}");
}

#[test]
fn a_wrong_thread_is_refused_with_its_cause() {
    let session = session();
    let tiles = session.zeros([64, 32], Format::U32).unwrap();
    let plain = || thread([1]);
    for (thread, words) in [
        (plain().clusters([0]), "give some of 1, 2 and 3"),
        (plain().clusters([2, 2]), "that no other thread has"),
        (plain().words([0; 65]), "65 arguments"),
        (plain().region(&tiles), "region 0 is not one page"),
        (plain().region_per_cluster([]), "one tensor for each cluster"),
        (plain().serve(0..2, 2, 0), "no core 0 of cluster 2"),
        (plain().serve(0..2, 1, 0).serve(1..3, 1, 1), "core 1 is served twice"),
        (plain().define("A B", 1), "a macro's name"),
        (plain().define("A", "1 \\"), "one line"),
        (plain().clusters(1..), "clusters [1, 2, 3, 4]"),
        (
            Thread::new(repository("tests/emulator/streams_graphs_threads/kernels"), "none.c"),
            "no such file",
        ),
        (Thread::source("int kmx_main(int core) { return nothing; }"), "thread.c:1:33"),
    ] {
        let error = session.load(thread).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    let run = session.load(&program()).unwrap();
    assert_eq!(run.thread_result(1, PATIENCE).unwrap_err().code(), "thread");
}
