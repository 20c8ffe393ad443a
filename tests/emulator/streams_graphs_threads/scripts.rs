//! What a run promises about streams and graphs.

use std::time::Duration;

use komorebi::{
    Command, Error, Format, Layout, Run, Session, Tensor,
    engines::{Graph, Node, Reason, Script, Stream, Task},
    ndarray::Array2,
};
use serde_json::json;
use test_support::{PATIENCE, call};

use super::{load, mix, program, session};

fn assert_usable(run: &Run) {
    let event = call(run, Command::new("mix").cores(0..2).args([5]).result()).unwrap();
    assert_eq!(event.result(), Some(mix(2, &[5])));
}

fn counter(session: &Session) -> Tensor {
    session.zeros_in([1, 16], Format::U32, Layout::Sharded).unwrap()
}

fn count(counter: &Tensor) -> u32 {
    let words: Array2<u32> = counter.read().unwrap();
    words[[0, 0]]
}

fn bump(counter: &Tensor, by: u32) -> Command {
    Command::new("bump").cores(0..1).args((counter, by, 500))
}

/// It submits commands, and sends a word after each, until it is cancelled.
fn endless() -> Stream {
    let mut stream = Stream::new("endless");
    stream.step_limit(u32::MAX);
    let top = stream.label();
    stream.submit(Command::new("mix").queued(1));
    stream.wait(0);
    stream.event(7);
    stream.jmp(top);
    stream
}

#[test]
fn reading_a_tensor_and_stopping_wait_for_every_start() {
    let (session, run) = load();
    let total = counter(&session);
    let mut graph = Graph::chain("steps", [bump(&total, 1), bump(&total, 10)]);
    graph.repeat(3);
    let upload = run.upload(&graph).unwrap();
    (0..300).for_each(|_| _ = run.start(&upload, ()).unwrap());
    assert_eq!(count(&total), 300 * 33);
    run.start(&upload, ()).unwrap();
    run.stop().unwrap();
    assert_eq!(count(&total), 301 * 33);
}

#[test]
fn memory_that_a_start_uses_is_not_reused_until_it_ends() {
    let (session, run) = load();
    let graph = Graph::chain("late", [bump(&counter(&session), 1)]);
    run.start(&run.upload(&graph).unwrap(), ()).unwrap();
    drop(graph);
    let next = counter(&session);
    run.start(&run.upload(&Graph::chain("next", [bump(&next, 10)])).unwrap(), ()).unwrap();
    assert_eq!(count(&next), 10);
}

#[test]
fn a_graph_drives_several_programs_and_is_ordered_like_a_command() {
    let (left, right) = (program().on(0..2), program().on(2..8));
    let run = session().load(komorebi::Load::new(&left).and(&right)).unwrap();
    let mix_on = |program| Command::new("mix").program(program).args([1]);
    let mut graph = Graph::chain("both", [mix_on(&left), mix_on(&right)]);
    graph.repeat(5);
    let start = run.start(&run.upload(&graph).unwrap(), ()).unwrap();
    for (program, cores) in [(&left, 2), (&right, 6)] {
        let total = call(&run, Command::new("total").program(program).result().after(start));
        assert_eq!(total.unwrap().result(), Some(mix(cores, &[1]).wrapping_mul(5)));
    }
}

#[test]
fn a_stream_times_its_commands_and_starts_after_what_it_is_told_to() {
    let (session, run) = load();
    let total = counter(&session);
    let mut stream = Stream::new("timed");
    let (start, end, address) = (stream.register(0), stream.register(0), stream.input());
    stream.time(start);
    stream.submit(Task::new(Command::new("bump").cores(0..1).args((0, 1, 5000))).arg(0, address));
    stream.wait(0);
    stream.time(end);
    stream.sub(end, end, start);
    stream.halt(end);
    let (upload, other) = (run.upload(&stream).unwrap(), run.upload(&stream).unwrap());
    let first = run.start(&upload, [&total]).unwrap();
    // Had it not waited, its command would have queued behind the first's and taken twice as long.
    let second = run.start_after(&other, [&total], &[first]).unwrap();
    let started = [first, second].map(|start| run.outcome(start, PATIENCE).unwrap());
    for outcome in started.into_iter().chain([run.feed(&stream, [&total], PATIENCE).unwrap()]) {
        // A turn of the kernel's loop is modelled as 8 cycles.
        assert!((40_000..50_000).contains(&outcome.value()), "{outcome:?}");
    }
    assert_eq!(count(&total), 3);
}

#[test]
fn more_progress_than_the_ring_holds_arrives_whole_and_in_order() {
    let (_, run) = load();
    let mut stream = Stream::new("count");
    let (number, top) = (stream.register(0), stream.label());
    stream.event(number);
    stream.add(number, number, 1);
    stream.jlt(number, 1000, top);
    stream.halt(number);
    let uploads = [(); 12].map(|()| run.upload(&stream).unwrap());
    let starts = uploads.map(|upload| run.start(&upload, ()).unwrap());
    let words: Vec<_> = run.progress(starts[0], PATIENCE).map(Result::unwrap).collect();
    assert_eq!(words, Vec::from_iter(0..1000));
    assert_usable(&run);
    run.drain(PATIENCE).unwrap();
    for start in starts {
        let outcome = run.outcome(start, PATIENCE).unwrap();
        assert_eq!((outcome.value(), outcome.progress()), (1000, &words[..]));
    }
}

#[test]
fn a_start_is_cancelled_wherever_it_is_and_its_upload_starts_again() {
    let (_, run) = load();
    let upload = run.upload(&endless()).unwrap();
    // One runs, most wait in the dispatcher's ring, and the last are still on the host.
    let starts: Vec<_> = (0..260).map(|_| run.start(&upload, ()).unwrap()).collect();
    assert_eq!(run.progress(starts[0], PATIENCE).nth(4).unwrap().unwrap(), 7);
    starts.iter().rev().for_each(|&start| run.cancel(start).unwrap());
    for &start in &starts {
        let outcome = run.outcome(start, PATIENCE).unwrap();
        assert!(outcome.cancelled());
        assert_eq!(outcome.commands() >= 5, start == starts[0], "{outcome:?}");
    }
    let again = run.start(&upload, ()).unwrap();
    assert_eq!(run.progress(again, PATIENCE).next().unwrap().unwrap(), 7);
    assert_usable(&run);
    assert!(matches!(run.outcome(again, Duration::from_micros(50)), Err(Error::Timeout(_))));
}

#[test]
fn each_failure_has_the_same_words_fed_and_on_the_device() {
    let (_, run) = load();
    let check = |script: Script, want: Reason, words: &str| {
        let started = run.outcome(run.start(&run.upload(script).unwrap(), ()).unwrap(), PATIENCE);
        for error in [run.feed(script, (), PATIENCE).unwrap_err(), started.unwrap_err()] {
            assert!(
                matches!(error, Error::ScriptFailed { reason, .. } if reason == want),
                "{error}"
            );
            assert!(error.to_string().starts_with(words), "{error}");
        }
        assert_usable(&run);
    };
    let mut stream = endless();
    stream.step_limit(6);
    check((&stream).into(), Reason::StepLimit, "stream `endless` failed at operation 2:");
    let mut stream = endless();
    stream.deadline(Duration::from_micros(30));
    check((&stream).into(), Reason::Deadline, "stream `endless` failed");

    let mut empty = Graph::new("g");
    let (zero, seven) = (empty.register(0), empty.register(7));
    empty.add(Node::join());
    let mix = || Task::new(Command::new("mix"));
    for (node, reason) in [
        (Node::cpu(|code| code.rem(seven, seven, zero)), Reason::RemainderByZero),
        (Node::command(mix().cores(seven, 2)), Reason::BadGroup),
        (Node::command(mix().queued(zero)), Reason::BadGroup),
    ] {
        let mut graph = empty.clone();
        graph.add(node);
        check((&graph).into(), reason, "graph `g` failed at node 1 in round 1:");
    }
    empty.repeat_while(seven, 3);
    check((&empty).into(), Reason::RoundLimit, "graph `g` failed after round 3:");

    // A failure that nobody waits for is not lost.
    let upload = run.upload(&empty).unwrap();
    run.start(&upload, ()).unwrap();
    assert_eq!(run.drain(PATIENCE).unwrap_err().code(), "script-failed");
    run.drain(PATIENCE).unwrap();
    run.start(&upload, ()).unwrap();
    assert_eq!(run.stop().unwrap_err().code(), "script-failed");
    assert!(matches!(run.start(&upload, ()), Err(Error::Stopped)));
}

#[test]
fn a_hang_or_a_late_command_names_its_graph() {
    let session = session();
    let slow = Command::new("bump").cores(0..1).args((&counter(&session), 0, 1_000_000));
    for (command, words) in [
        (Command::new("hang"), "command 1 (graph `g`) cannot finish"),
        (slow, "`bump` in command 1 (graph `g`) did not end within its deadline"),
    ] {
        let load = komorebi::Load::new(&program()).deadline(Duration::from_micros(100));
        let run = session.load(load).unwrap();
        let start = run.start(&run.upload(&Graph::chain("g", [command])).unwrap(), ()).unwrap();
        let error = run.outcome(start, PATIENCE).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_wrong_script_is_refused_with_its_cause() {
    let (session, run) = load();
    let refused = |script: Script, words: &str| {
        for error in [run.upload(script).unwrap_err(), run.feed(script, (), PATIENCE).unwrap_err()]
        {
            assert!(error.to_string().contains(words), "{error}");
        }
    };
    let mut empty = Graph::new("g");
    let register = empty.register(0);
    let with = |nodes: Vec<Node>| {
        let mut graph = empty.clone();
        nodes.into_iter().for_each(|node| _ = graph.add(node));
        graph
    };
    let mix = || Task::new(Command::new("mix"));
    let (write, read) =
        (Node::command(mix()).result(register), Node::command(mix().arg(0, register)));
    let rand = |to| Node::cpu(|code| code.rand(to));
    let mut other = Graph::new("other");
    let ids = [(); 3].map(|()| other.add(Node::join()));
    let foreign = [other.register(0), other.register(0)][1];
    let joins = [2, 0, 1].map(|earlier| Node::join().after(ids[earlier]));
    for (nodes, words) in [
        (joins.into(), "node 0 waits for node 2 waits for node 1 waits for node 0"),
        (vec![Node::join().after(ids[0])], "it has a cycle"),
        (vec![Node::join().after(ids[2])], "waits for node 2, which it does not have"),
        (vec![write.clone(), write.clone()], "node 0 writes register 0 and node 1 writes it"),
        (vec![read, write], "node 0 reads register 0 and node 1 writes it"),
        (vec![rand(foreign)], "it uses register 1, and has 1 register"),
        (vec![Node::join(); 65_536], "65536 nodes, and at most 65535"),
        (vec![Node::join().result(register)], "has no command"),
        (vec![Node::command(mix().arg(10, register))], "has no argument 10"),
        (vec![Node::command(mix().cores(register, 9))], "asks for cores 0..9"),
        (vec![Node::command(Command::new("mixx"))], "did you mean `mix`?"),
    ] {
        refused((&with(nodes)).into(), words);
    }
    let mut graph = with(vec![rand(register), rand(foreign)]);
    graph.register(0);
    refused((&graph).into(), "nodes 0 and 1 both call `rand`");

    let mut stream = Stream::new("s");
    let nowhere = stream.forward();
    stream.jmp(nowhere);
    refused((&stream).into(), "never bound");
    stream.bind(nowhere);
    let error = run.start(&run.upload(&stream).unwrap(), [1]).unwrap_err();
    assert!(error.to_string().contains("it has 0 inputs and is given 1"), "{error}");
    (0..24_000).for_each(|_| stream.submit(mix()));
    assert!(run.upload(&stream).unwrap_err().to_string().contains("of the dispatcher's L1"));

    let mut saved = json!(empty);
    saved["version"] = json!(2);
    assert!(serde_json::from_value::<Graph>(saved).unwrap_err().to_string().contains("version 2"));
    let error = serde_json::to_string(&Graph::chain("g", [bump(&counter(&session), 1)]));
    assert!(error.unwrap_err().to_string().contains("a tensor is among its arguments"));
    assert_usable(&run);
}
