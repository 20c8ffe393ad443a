use komorebi::{Command, Format, Kernel, Kernels, Layout, Limit, Program};
use test_support::{PATIENCE, line_of};

use super::{Bench, TILES};

const READER: &str = include_str!("kernels/reader.cpp");
const COMPUTE: &str = include_str!("kernels/compute.cpp");
const WRITER: &str = include_str!("kernels/writer.cpp");

/// The profile of one command, whose limit a comparison and a trace must agree on.
fn profile(limit: Limit, command: impl Fn(&Bench) -> Command) -> String {
    let bench = Bench::new();
    let found = bench.session.compare([2, 2]).run(&bench.program, |_| command(&bench)).unwrap();
    let bench = Bench::traced();
    bench.session.load(&bench.program).unwrap().call(command(&bench)).unwrap();
    let trace = bench.session.trace().unwrap();
    let limits = [found.runs[0].limit, found.runs[1].limit, trace.limit()];
    assert_eq!(limits, [Some(limit); 3], "{}", trace.profile());
    trace.profile()
}

/// The profile has this text on the line after a place. `code` is on the line `below` that.
#[track_caller]
fn assert_marks(profile: &str, arrow: &str, (source, code, below): (&str, &str, u32), text: &str) {
    let place = format!(".cpp:{}: ", line_of(source, code) + below);
    let lines: Vec<_> = profile.lines().collect();
    let marks = |pair: &[&str]| {
        pair[0].trim().starts_with(arrow) && pair[0].contains(&place) && pair[1].contains(text)
    };
    assert!(lines.windows(2).any(marks), "no `{arrow} {place}` with `{text}` in:\n{profile}");
}

#[test]
fn a_barrier_for_each_read_is_limited_by_dram_and_starves_compute() {
    let profile = profile(Limit::Dram, |bench| bench.double(2, TILES, [0, 0]));
    let barrier = (READER, "noc_async_read_barrier", 0);
    assert_marks(&profile, "-->", barrier, "the reader waited for reads from DRAM");
    let wait = (COMPUTE, "wait_front", 0);
    assert_marks(&profile, ":::", wait, "compute waited for pages of buffer 0");
    assert!(profile.contains("help: a barrier here waits for 1.0 transfers"), "{profile}");
}

#[test]
fn a_slow_writer_is_limited_by_dram_though_it_stalls_compute_through_the_packer() {
    let profile = profile(Limit::Dram, |bench| bench.double(2, TILES, [0, 12]));
    let barrier = (WRITER, "noc_async_write_page", 1);
    assert_marks(&profile, "-->", barrier, "the writer waited for writes to DRAM");
    let reserve = (COMPUTE, "reserve_back", 0);
    assert_marks(&profile, ":::", reserve, "compute waited for room in buffer 16");
}

#[test]
fn many_additions_are_limited_by_compute_at_their_own_line() {
    let profile = profile(Limit::Compute, |bench| bench.double(2, TILES, [30, 0]));
    assert_marks(&profile, "-->", (COMPUTE, "add_binary_tile(", 0), "compute worked here");
}

#[test]
fn a_buffer_of_one_page_that_holds_up_the_busiest_kernel_is_named() {
    let advised = [1, 2].map(|pages| {
        let bench = Bench::traced();
        let program = super::describe("tight", &bench.source, pages).build().unwrap();
        bench.session.load(&program).unwrap().call(bench.double(1, TILES, [4, 0])).unwrap();
        bench.session.trace().unwrap().profile()
    });
    let named = advised.each_ref().map(|text| text.contains("buffer 0; give that more pages"));
    assert_eq!(named, [true, false], "{}", advised.join("\n"));
}

#[test]
fn writes_to_another_core_are_limited_by_the_noc() {
    let kept = std::cell::RefCell::new(Vec::new());
    let profile = profile(Limit::Noc, |bench| {
        let block = bench.session.zeros_in([2, 2048], Format::U32, Layout::Sharded).unwrap();
        let (x, y) = bench.session.noc_coordinates(1).unwrap();
        kept.borrow_mut().push(block.clone());
        Command::new("send").cores(0..2).args((&block, 100, x, y))
    });
    assert_marks(&profile, "-->", (WRITER, "8192", 1), "waited for writes to cores");
}

#[test]
fn signals_to_and_fro_are_limited_by_the_noc() {
    let profile = profile(Limit::Noc, |bench| {
        let [(x0, y0), (x1, y1)] = [0, 1].map(|core| bench.session.noc_coordinates(core).unwrap());
        Command::new("rally").cores(0..2).args((x0, y0, x1, y1, 200))
    });
    assert_marks(&profile, "-->", (WRITER, "wait_min", 0), "waited for a signal");
}

#[test]
fn empty_commands_are_limited_by_dispatch_alone_and_in_a_pipeline() {
    let nothing = || Command::new("nothing").cores(0..2);
    assert!(profile(Limit::Dispatch, |_| nothing()).contains("give each more work"));

    let bench = Bench::traced();
    let run = bench.session.load(&bench.program).unwrap();
    run.submit_many(vec![nothing(); 100]).unwrap();
    run.drain(PATIENCE).unwrap();
    assert_eq!(bench.session.trace().unwrap().limit(), Some(Limit::Dispatch));
}

#[test]
fn each_count_has_its_own_limit() {
    let bench = Bench::new();
    let command = |cores| bench.double(cores, TILES / cores / cores, [30, 0]);
    let found = bench.session.compare([1, 8]).run(&bench.program, command).unwrap();
    let limits: Vec<_> = found.runs.iter().map(|run| run.limit).collect();
    assert_eq!(limits, [Some(Limit::Compute), Some(Limit::Dispatch)]);
    assert!(found.to_string().contains("dispatch") && found.svg().contains("compute"));
}

#[test]
fn plain_cpp_in_a_launch_is_limited_by_compute_and_its_profile_covers_all_its_time() {
    let source = "#include \"api/dataflow/dataflow_api.h\"
        void kernel_main() {
            for (volatile uint32_t turn = 0; turn < 100000; turn = turn + 1) {}
        }";
    let kernels = Kernels::new().source(Kernel::Reader, source);
    let program = Program::builder("spin").kernels(kernels).cores(0..1).build().unwrap();
    let session = test_support::emulator().trace(true).open().unwrap();
    let elapsed = session.launch(&program, PATIENCE).unwrap();
    let profile = session.trace().unwrap().profile();
    assert!(profile.starts_with(&format!("profile: {elapsed}, limited by compute")), "{profile}");
    assert!(profile.contains(":3: for (volatile"), "{profile}");
}
