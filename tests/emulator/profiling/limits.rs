use komorebi::{Command, Format, Kernel, Kernels, Layout, Limit, Program, compare::Obstacle};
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

/// The critical path's longest line has this text. `code` is on the line `below` that.
#[track_caller]
fn assert_hottest(profile: &str, (source, code, below): (&str, &str, u32), text: &str) {
    let place = format!(".cpp:{}: ", line_of(source, code) + below);
    let lines: Vec<_> = profile.lines().collect();
    let marks = lines[2].contains(&place) && lines[3].contains(text);
    assert!(marks, "no `{place}` with `{text}` in:\n{profile}");
}

/// The percentage before some words, in the line that starts with `start`.
#[track_caller]
fn share(profile: &str, start: &str, words: &str) -> u32 {
    let line = profile.lines().find(|line| line.trim().starts_with(start));
    let before = line.and_then(|line| line.split_once(&format!("% {words}")));
    let number = before.and_then(|(before, _)| before.rsplit(' ').next()?.parse().ok());
    number.unwrap_or_else(|| panic!("no `{words}` after `{start}` in:\n{profile}"))
}

#[test]
fn a_barrier_for_each_read_is_limited_by_dram_and_starves_compute() {
    let profile = profile(Limit::Dram, |bench| bench.double(2, TILES, [0, 0]));
    let barrier = (READER, "noc_async_read_barrier", 0);
    assert_hottest(&profile, barrier, "the reader waits for reads from DRAM");
    assert!(share(&profile, "compute:", "waiting for pages of buffer 0") > 40);
    assert!(profile.contains("DRAM moved 131072 B for 131072 B of tensors"), "{profile}");
}

#[test]
fn a_slow_writer_is_limited_by_dram_though_it_stalls_compute_through_the_packer() {
    let profile = profile(Limit::Dram, |bench| bench.double(2, TILES, [0, 12]));
    let barrier = (WRITER, "noc_async_write_page", 1);
    assert_hottest(&profile, barrier, "the writer waits for writes to DRAM");
    assert!(share(&profile, "compute:", "waiting for room in buffer 16") > 80);
}

#[test]
fn many_additions_are_limited_by_compute_at_their_own_line() {
    let profile = profile(Limit::Compute, |bench| bench.double(2, TILES, [30, 0]));
    assert_hottest(&profile, (COMPUTE, "add_binary_tile(", 0), "the SFPU works");
    // Each core makes 31 additions, of 165 cycles at 1,350 MHz, for each of its tiles.
    let busy = format!(" {:.1} us ", (TILES / 2 * 31 * 165) as f64 / 1350.0);
    let is_sfpu = |line: &str| line.trim().starts_with("SFPU") && line.contains(&busy);
    assert!(profile.lines().any(is_sfpu), "{profile}");
}

#[test]
fn more_pages_are_advised_only_for_a_buffer_that_is_too_small() {
    let advised = [1, 2].map(|pages| {
        let bench = Bench::traced();
        let program = super::describe("tight", &bench.source, pages).build().unwrap();
        bench.session.load(&program).unwrap().call(bench.double(1, TILES, [4, 0])).unwrap();
        bench.session.trace().unwrap().profile()
    });
    let named = advised.each_ref().map(|text| text.contains("give buffer 0 more pages"));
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
    assert_hottest(&profile, (WRITER, "8192", 1), "waits for writes to cores");
}

#[test]
fn signals_to_and_fro_are_limited_by_the_noc() {
    let profile = profile(Limit::Noc, |bench| {
        let [(x0, y0), (x1, y1)] = [0, 1].map(|core| bench.session.noc_coordinates(core).unwrap());
        Command::new("rally").cores(0..2).args((x0, y0, x1, y1, 200))
    });
    assert_hottest(&profile, (WRITER, "wait_min", 0), "waits for a signal");
}

#[test]
fn empty_commands_are_limited_by_dispatch_alone_and_in_a_pipeline() {
    let nothing = || Command::new("nothing").cores(0..2);
    assert!(
        profile(Limit::Dispatch, |_| nothing()).contains("no edit that was tried would save 5%")
    );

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
fn each_count_says_what_held_it_back() {
    let bench = Bench::new();
    let obstacles = |counts: [usize; 2], command: &dyn Fn(usize) -> Command| {
        let found = bench.session.compare(counts).run(&bench.program, command).unwrap();
        let named = found.runs[1].held_back_by.map(|it| it.to_string());
        assert_eq!(found.to_string().contains("held back by"), named.is_some());
        assert!(
            found.runs[0].held_back_by.is_none()
                && found.to_string().contains(&named.unwrap_or_default())
        );
        found.runs[1].held_back_by
    };
    assert_eq!(obstacles([1, 2], &|cores| bench.double(cores, TILES, [30, 0])), None);
    let short = obstacles([1, 8], &|cores| bench.double(cores, 8, [0, 0]));
    assert_eq!(short, Some(Obstacle::Dispatch));
    let one_more = obstacles([1, 8], &|cores| bench.double(cores, 9, [200, 0]));
    assert_eq!(one_more, Some(Obstacle::UnevenWork));
    let all_do_all = obstacles([1, 4], &|cores| bench.double(cores, 8 * cores, [30, 0]));
    assert_eq!(all_do_all, Some(Obstacle::SerialWork));
}

#[test]
fn the_path_follows_commands_that_are_in_flight_together_to_the_one_that_ends_last() {
    let bench = Bench::traced();
    let run = bench.session.load(&bench.program).unwrap();
    let [(x0, y0), (x1, y1)] = [4, 5].map(|core| bench.session.noc_coordinates(core).unwrap());
    let rally = Command::new("rally").cores(4..6).args((x0, y0, x1, y1, 100));
    run.submit_many([rally, bench.double(2, TILES, [30, 0])]).unwrap();
    run.drain(PATIENCE).unwrap();
    let profile = bench.session.trace().unwrap().profile();
    assert_hottest(&profile, (COMPUTE, "add_binary_tile(", 0), "the SFPU works");
    assert!(!profile.contains("wait_min"), "{profile}");
}

#[test]
fn a_command_too_long_to_be_analysed_at_once_is_covered_whole() {
    let bench = Bench::traced();
    let run = bench.session.load(&bench.program).unwrap();
    let event = run.call(bench.double(2, TILES, [10_000, 0])).unwrap();
    let summary = bench.session.trace().unwrap().summary();
    assert!((summary.time_us() - event.elapsed().microseconds()).abs() < 1e-6, "{summary}");
    assert!(summary.to_string().contains("critical path: compute 100%\n"), "{summary}");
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
