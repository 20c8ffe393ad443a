//! Streams and graphs: dependencies and a loop, described once and run by the host or the device.

use std::time::Duration;

use komorebi::{
    Command, Program, Session,
    engines::{Graph, Node, Task},
    include_kernels,
};

komorebi::handlers!("kernels/handlers.h");

fn main() -> komorebi::Result<()> {
    let session = Session::open()?;
    let program =
        Program::builder("streams_and_graphs").kernels(include_kernels!("kernels")).build()?;
    let run = session.load(&program)?;
    let timeout = Duration::from_secs(10);

    // Add 3 on one core, double on the next, and go round again while the value is below 100.
    let mut graph = Graph::new("grow");
    let (value, again) = (graph.input(), graph.register(0));
    let step = |handler, core: usize| {
        let command = Command::new(handler).cores(core..core + 1);
        Node::command(Task::new(command).arg(0, value)).result(value)
    };
    let added = graph.add(step("add_three", 0));
    let doubled = graph.add(step("double", 1).after(added));
    graph.add(Node::cpu(|code| code.lt(again, value, 100)).after(doubled));
    graph.repeat_while(again, 10);
    graph.report(value);

    let fed = run.feed(&graph, [1], timeout)?;
    let upload = run.upload(&graph)?;
    let started = run.outcome(run.start(&upload, [1])?, timeout)?;

    for (how, outcome) in [("fed by the host", fed), ("on the device", started)] {
        let (rounds, last) = (outcome.rounds(), outcome.register(value));
        println!("{how}: {rounds} rounds give {last}, by way of {:?}", outcome.progress());
        assert_eq!((rounds, last, outcome.progress()), (4, 106, &[8, 22, 50, 106][..]));
    }
    run.stop()?;

    // The same loop as a recorded sequence, which works the edges out by itself.
    let mut sequence = session.record("grow");
    let value = sequence.uses(&program).input::<u32>();
    let rounds = sequence.repeat_until((value, 106), 10, |step| {
        step.call(Line { value, times: 1, plus: 3 }.on(0..1)).result(value);
        step.call(Line { value, times: 2, plus: 0 }.on(1..2)).result(value);
        Ok(())
    })?;
    let ended = sequence.load()?.run([1])?;

    println!("recorded: {} rounds give {}", ended.rounds(rounds), ended.value(value));
    assert_eq!((ended.rounds(rounds), ended.reached_count(rounds)), (4, false));
    Ok(())
}
