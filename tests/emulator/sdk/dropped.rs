//! After a run is dropped, a read gives the finished result or an error.

use std::time::Duration;

use komorebi::{
    Buffer, Command, Error, Format, Grid, Kernel, Kernels, Layout, Load, Program, ProgramBuilder,
    Result, Session, Tensor, Thread,
    engines::{Graph, Stream, Task},
    ndarray::Array1,
};
use test_support::{PATIENCE, emulator};

/// Writes 7 to the tensor at `a0`, or with none to the one that is its first argument. With `a1` it
/// never ends.
const WRITER: &str = r#"
#include "komorebi/device/km_worker.hpp"
void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        for (volatile uint32_t turn = 0; command.a1; turn = turn + 1) {}
        const auto to = TensorAccessor(TensorAccessorArgs<0>(), command.a0 ? command.a0 : writer.arg(0));
        *reinterpret_cast<volatile uint32_t*>(get_write_ptr(0)) = 7;
        noc_async_write_page(0, to, get_write_ptr(0));
        noc_async_write_barrier();
        return true;
    });
}"#;

fn builder() -> ProgramBuilder {
    let program = Program::builder("seven").kernels(Kernels::new().source(Kernel::Writer, WRITER));
    program.cores(0..1).buffer(Buffer::tiles(0, 1, Format::U32)).page_accessor(Kernel::Writer, 64)
}

fn program() -> Program {
    builder().build().unwrap()
}

fn open<const N: usize>() -> (Session, [Tensor; N]) {
    let session = emulator().grid(Grid::new(2, 1)).open().unwrap();
    let tensors = [(); N].map(|()| session.zeros_in([16], Format::U32, Layout::Row).unwrap());
    (session, tensors)
}

fn first(tensor: &Tensor) -> Result<u32> {
    tensor.read().map(|words: Array1<u32>| words[0])
}

#[track_caller]
fn assert_unfinished(tensor: &Tensor) {
    for _ in 0..2 {
        assert!(matches!(first(tensor), Err(Error::Unfinished)), "{:?}", first(tensor));
    }
    assert_eq!(tensor.read_pages(0..1).unwrap_err().code(), "unfinished");
    let rows: Result<Array1<u32>> = tensor.read_rows(0..1);
    assert_eq!(rows.unwrap_err().code(), "unfinished");
}

#[test]
fn only_the_tensors_of_open_commands_are_refused_until_they_are_written_again() {
    let (session, [done, unused, reused, rewritten, by_address]) = open();
    let run = session.load(&program()).unwrap();
    run.call(Command::new(1).args([&done])).unwrap();
    run.submit_many([&reused, &rewritten].map(|to| Command::new(1).args([to]))).unwrap();
    run.submit(Command::new(1).args([by_address.address()])).unwrap();
    drop(run);
    assert_eq!((first(&done).unwrap(), first(&unused).unwrap()), (7, 0));
    [&reused, &rewritten, &by_address].into_iter().for_each(assert_unfinished);

    rewritten.write_rows(0, &[1]).unwrap();
    assert_unfinished(&rewritten);
    rewritten.write(&[2; 16]).unwrap();
    assert_eq!(first(&rewritten).unwrap(), 2);
    let refusal = session.load(&program()).unwrap().call(Command::new(1).args([&reused]));
    assert!(matches!(refusal, Err(Error::Unfinished)), "{refusal:?}");
    assert_unfinished(&reused);

    let address = by_address.address();
    drop(by_address);
    let next = session.zeros_in([16], Format::U32, Layout::Row).unwrap();
    assert_eq!((next.address(), first(&next).unwrap()), (address, 0));
}

#[test]
fn a_tensor_reached_through_the_program_or_a_table_is_refused_too() {
    let (session, [argument, defined, table, listed]) = open();
    table.write(&[listed.address(); 16]).unwrap();
    let program = builder().args(Kernel::Writer, [&argument, &table]);
    let program = program.define("OTHER", defined.address()).build().unwrap();
    drop(session.load(&program).unwrap());
    assert_eq!(first(&argument).unwrap(), 0);

    session.load(&program).unwrap().submit(Command::new(1)).unwrap();
    drop(session.load(&program).unwrap());
    [&argument, &defined, &listed].into_iter().for_each(assert_unfinished);
    let refusal = session.load(&program).unwrap().call(Command::new(1));
    assert!(matches!(refusal, Err(Error::Unfinished)), "{refusal:?}");
}

#[test]
fn a_stream_or_a_graph_that_is_open_or_failed_unseen_leaves_its_tensors_refused() {
    let (session, [in_graph, input, after_failure]) = open();
    let run = session.load(&program()).unwrap();
    let mut failing = Stream::new("failing");
    let zero = failing.register(0);
    failing.rem(zero, zero, zero);
    failing.submit(Command::new(1).args([&after_failure]));
    let start = run.start(&run.upload(&failing).unwrap(), ()).unwrap();
    run.call(Command::new(0).args([&input]).after(start)).unwrap();
    drop(run);
    assert_unfinished(&after_failure);

    let run = session.load(&program()).unwrap();
    let graph = Graph::chain("graph", [Command::new(1).args([&in_graph])]);
    run.start(&run.upload(&graph).unwrap(), ()).unwrap();
    let mut stream = Stream::new("stream");
    let to = stream.input();
    stream.submit(Task::new(Command::new(1)).arg(0, to));
    run.start(&run.upload(&stream).unwrap(), [&input]).unwrap();
    drop(run);
    [&in_graph, &input].into_iter().for_each(assert_unfinished);
}

#[test]
fn the_regions_of_a_thread_that_had_not_returned_are_refused() {
    let (session, [region]) = open();
    let source =
        "#include \"kmx.h\"\nint kmx_main(int core) { while (!kmx_stop_requested()) {} return 0; }";
    let thread = Thread::source(source).until_stopped();
    drop(session.load(thread.clone().region(&region)).unwrap());
    assert_unfinished(&region);
    assert!(matches!(session.load(thread.region(&region)), Err(Error::Unfinished)));
}

#[test]
fn a_run_that_hangs_can_be_dropped_after_its_stop_has_failed_and_its_work_retried() {
    emulator().open().unwrap().check(&program()).unwrap().compile().unwrap();
    let session = emulator().timeout(Duration::from_secs(2)).open().unwrap();
    let tensor = session.zeros_in([16], Format::U32, Layout::Row).unwrap();
    let run = session.load(Load::new(&program()).deadline(PATIENCE)).unwrap();
    run.submit(Command::new(1).args((&tensor, 1))).unwrap();
    let error = run.stop().unwrap_err();
    assert!(error.code() == "timeout" && error.to_string().contains("`SessionBuilder::timeout`"));
    drop(run);
    assert_unfinished(&tensor);
    session.load(&program()).unwrap().call(Command::new(1).args([&tensor])).unwrap();
    assert_eq!(first(&tensor).unwrap(), 7);
}
