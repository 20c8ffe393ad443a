use std::fs;

use komorebi::{
    Command, Event, SessionBuilder, Target,
    trace::{Summary, Trace},
};
use serde_json::Value;
use test_support::PATIENCE;

use super::{
    Bench, TILES,
    advice::{Case, PLAIN},
};

fn text(trace: &Trace) -> Vec<u8> {
    let mut bytes = Vec::new();
    trace.write_json(&mut bytes).unwrap();
    bytes
}

/// The events of a category, without the ends of asynchronous ones.
fn events(trace: &Trace, category: &str) -> Vec<Value> {
    let file: Value = serde_json::from_slice(&text(trace)).unwrap();
    let all = file["traceEvents"].as_array().unwrap().iter();
    all.filter(|event| event["cat"] == category && event["ph"] != "e").cloned().collect()
}

/// Three commands, in flight together.
fn mixed(builder: SessionBuilder) -> (Bench, Vec<Event>) {
    let bench = Bench::of(builder);
    let run = bench.session.load(&bench.program).unwrap();
    let slow = bench.double(8, TILES, [5, 2]).exclusive();
    let commands = [slow, Command::new("nothing").cores(5..7), bench.double(3, 7, [0, 0])];
    let events = run.wait_all(&run.submit_many(commands).unwrap(), PATIENCE).unwrap();
    run.stop().unwrap();
    (bench, events)
}

#[test]
fn tracing_changes_no_time_or_result_and_the_trace_does_not_depend_on_threads() {
    let times = |events: &[Event]| events.iter().map(Event::elapsed).collect::<Vec<_>>();
    for builder in [test_support::emulator(), test_support::emulator().schedule_seed(7)] {
        let (untraced, plain) = mixed(builder.clone());
        let result = untraced.target.read_pages(0..TILES).unwrap();
        let traces = [1, 3].map(|threads| {
            let (bench, traced) = mixed(builder.clone().trace(true).threads(threads));
            assert_eq!(times(&traced), times(&plain));
            assert_eq!(bench.target.read_pages(0..TILES).unwrap(), result);
            let trace = bench.session.trace().unwrap();
            (text(&trace), trace.profile())
        });
        assert!(traces[0] == traces[1]);
    }
}

#[test]
fn a_trace_has_every_command_handler_and_transfer_and_its_waits_lie_in_handlers() {
    let trace = mixed(test_support::emulator().trace(true)).0.session.trace().unwrap();
    let commands = events(&trace, "command");
    let command =
        |it: &Value| format!("{} {} {}", it["name"], it["args"]["first"], it["args"]["cores"]);
    let commands: Vec<_> = commands.iter().map(command).collect();
    assert_eq!(commands, [r#""double" 0 8"#, r#""nothing" 5 2"#, r#""double" 0 3"#]);

    let transfers = events(&trace, "transfer");
    let count = |name: &str| transfers.iter().filter(|it| it["name"] == name).count();
    assert_eq!([count("DRAM read"), count("DRAM write")], [TILES + 7, 3 * TILES + 7]);
    assert!(transfers.iter().all(|it| it["args"]["bytes"] == 2048));

    let (handlers, waits) = (events(&trace, "handler"), events(&trace, "wait"));
    assert_eq!(handlers.len(), 3 * (8 + 2 + 3));
    let nanoseconds = |value: &Value| (value.as_f64().unwrap() * 1e3).round() as u64;
    let span =
        |it: &Value| nanoseconds(&it["ts"])..nanoseconds(&it["ts"]) + nanoseconds(&it["dur"]);
    for wait in &waits {
        let around = |it: &Value| {
            it["tid"] == wait["tid"]
                && span(it).start <= span(wait).start
                && span(wait).end <= span(it).end
        };
        assert!(handlers.iter().any(around), "{wait}");
    }
    let starved = waits.iter().find(|it| it["name"] == "waits for pages of buffer 16").unwrap();
    assert_eq!(starved["args"]["code"], "if (!writer.wait_front(kOut, 1)) {");
}

#[test]
fn zones_nest_in_the_trace_and_their_names_stay_text() {
    let (_, trace) = Case { tiles: 8, products: 1, functions: 2, ..PLAIN }.run().unwrap();
    let zones = events(&trace, "zone");
    let named = |name: &str| Vec::from_iter(zones.iter().filter(|it| it["name"] == name));
    let [reads, tiles, functions] = ["read <\"&\">", "tile", "function"].map(named);
    assert_eq!([reads.len(), tiles.len(), functions.len()], [2, 2 * 8, 2 * 8 * 2]);
    let times =
        |it: &Value| ["ts", "dur"].map(|key| (it[key].as_f64().unwrap() * 1e3).round() as u64);
    for function in functions {
        let [start, length] = times(function);
        let is_around = |tile: &&Value| {
            let [from, its] = times(tile);
            tile["tid"] == function["tid"] && from <= start && start + length <= from + its
        };
        assert!(length > 100 && tiles.iter().any(is_around), "{function}");
    }
}

#[test]
fn a_saved_trace_gives_its_profile_back_and_a_heat_map_of_the_grid() {
    let (folder, (_, trace)) = (
        tempfile::tempdir().unwrap(),
        Case { grid: [3, 2], cores: 4, extra: 64, ..PLAIN }.run().unwrap(),
    );
    let file = folder.path().join("trace.json");
    trace.save(&file).unwrap();
    let read = Summary::read(&file).unwrap();
    assert_eq!(read.to_string(), trace.profile());
    let svg = read.svg();
    assert!(svg.contains("(modelled)") && svg.contains("core 5") && !svg.contains("core 6"));
    assert_eq!(svg.matches("fill=\"#084081\"").count(), 2, "core 0 and the scale's end: {svg}");

    let older = "{\"displayTimeUnit\":\"ns\",\"metadata\":{\"cap\":1},\"traceEvents\":[\n]}";
    for (content, words) in [("[1]", "is not a trace"), (older, "holds no profile")] {
        fs::write(&file, content).unwrap();
        assert!(Summary::read(&file).unwrap_err().to_string().contains(words));
    }
}

#[test]
fn the_phases_of_a_command_are_in_order_and_add_up_to_its_time() {
    let (bench, events) = mixed(test_support::emulator().trace(true));
    let trace = bench.session.trace().unwrap();
    let all: Vec<_> = events.iter().map(|event| trace.phases(event).unwrap()).collect();
    for (phases, event) in all.iter().zip(&events) {
        let sum = phases.dispatch() + phases.work() + phases.report();
        assert!((sum - event.elapsed().microseconds()).abs() < 1e-9, "{phases}, {event:?}");
        assert!(phases.cores.iter().map(|core| core.core).eq(event.cores()));
        for core in &phases.cores {
            let times = [phases.issued, core.taken, core.written, core.reported, phases.ended];
            assert!(times.is_sorted_by(|a, b| a < b), "{times:?}");
        }
    }
    assert!(all[0].lead(&all[1]) < 0.0, "nothing overlaps an exclusive command");
    assert_eq!(trace.phases(&mixed(test_support::emulator()).1[0]), None);
}

#[test]
fn a_trace_keeps_to_its_cap_says_that_it_was_cut_and_profiles_everything() {
    let whole = mixed(test_support::emulator().trace(true)).0.session.trace().unwrap();
    let kinds = ["launch", "command", "handler", "wait", "transfer", "mark"];
    let size =
        |trace: &Trace| kinds.map(|kind| events(trace, kind).len() as u64).iter().sum::<u64>();
    assert!(whole.dropped() == 0 && !whole.profile().contains("cut"));
    for cap in [1, 100] {
        let (bench, ended) = mixed(test_support::emulator().trace(true).trace_cap(cap));
        let trace = bench.session.trace().unwrap();
        // The mark of the cut is one more.
        assert_eq!((size(&trace) - 1, trace.dropped()), (cap as u64, size(&whole) - cap as u64));
        let mark = format!("the trace is cut here: {} events dropped", trace.dropped());
        assert_eq!(events(&trace, "mark").last().unwrap()["name"], mark);
        let profile = trace.profile();
        assert!(profile.strip_prefix(&whole.profile()).unwrap().contains("was cut"), "{profile}");
        assert_eq!(trace.phases(&ended[2]), None);
    }
}

#[test]
fn a_run_that_hangs_or_faults_leaves_a_trace_of_its_command() {
    let bench = Bench::traced();
    let (x, y) = bench.session.noc_coordinates(1).unwrap();
    let alone = Command::new("rally").cores(0..1).args((0, 0, x, y, 2));
    let past_the_end = bench.double(1, TILES + 1, [0, 0]);
    for command in [alone, past_the_end] {
        let run = bench.session.load(&bench.program).unwrap();
        assert!(run.call(command).unwrap_err().report().is_some());
    }
    let trace = bench.session.trace().unwrap();
    let ended: Vec<_> =
        events(&trace, "command").iter().map(|it| it["args"]["ended"].clone()).collect();
    assert_eq!(ended, [false, false]);
    assert_eq!(events(&trace, "handler").len(), 6);
}

#[test]
fn a_closing_session_writes_its_file_in_which_names_stay_text() {
    let (folder, name) = (tempfile::tempdir().unwrap(), "\"}],\\\n\u{1}<é>");
    let file = folder.path().join("trace.json");
    let bench = Bench::of(test_support::emulator().trace_to(&file));
    let program = super::describe(name, &bench.source, 2).handler(name, 9).build().unwrap();
    bench.session.load(&program).unwrap().call(Command::new(name).cores(0..1)).unwrap();
    assert!(!file.exists());
    drop((bench, program));
    let written: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let named = written["traceEvents"].as_array().unwrap().iter().filter(|it| it["name"] == name);
    let kinds: Vec<_> = named.map(|it| it["cat"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["launch", "handler", "handler", "handler", "command", "command"]);
}

#[test]
fn a_closing_session_replaces_an_earlier_trace_and_never_another_file() {
    let folder = tempfile::tempdir().unwrap();
    let traced = |name: &str, meanwhile: Option<&str>| {
        let file = folder.path().join(name);
        let bench = mixed(test_support::emulator().trace_to(&file)).0;
        meanwhile.into_iter().for_each(|text| fs::write(&file, text).unwrap());
        drop(bench);
        fs::read_to_string(file).unwrap()
    };
    let first = traced("trace", None);
    fs::write(folder.path().join("trace"), &first[..100]).unwrap();
    assert!(traced("trace", None).ends_with("]}\n"));
    assert_eq!(traced("result.json", Some("[1]")), "[1]");

    let kernel = folder.path().join("reader.cpp");
    fs::write(&kernel, "void kernel_main() {}").unwrap();
    let error = test_support::emulator().trace_to(kernel).open().unwrap_err();
    assert!(error.to_string().contains("a file of its own"), "{error}");
}

#[test]
fn bad_settings_of_a_trace_are_refused_when_the_session_opens() {
    let folder = tempfile::tempdir().unwrap();
    for (builder, words) in [
        (test_support::emulator().target(Target::Metal).trace(true), "which is the emulator's"),
        (test_support::emulator().trace_cap(0), "give 1 to 4000000 events"),
        (test_support::emulator().trace_cap(4_000_001), "give 1 to 4000000 events"),
        (test_support::emulator().trace_to(folder.path()), "not an ordinary file"),
        (
            test_support::emulator().trace_to(folder.path().join("no/t.json")),
            "cannot write the trace to",
        ),
    ] {
        let error = builder.open().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let untraced = test_support::emulator().open().unwrap().trace().unwrap_err();
    assert!(untraced.to_string().contains("trace(true)"), "{untraced}");
}
