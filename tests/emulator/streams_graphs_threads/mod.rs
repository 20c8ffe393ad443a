//! Streams, graphs and X280 threads.

mod random;
mod scripts;
mod threads;

use komorebi::{Buffer, Format, Grid, Kernel, Kernels, Program, Run, Session};

const CORES: u32 = 8;

fn program() -> Program {
    let writer =
        test_support::repository("tests/emulator/streams_graphs_threads/kernels/writer.cpp");
    let builder = Program::builder("engines").kernels(Kernels::new().file(Kernel::Writer, writer));
    builder.buffer(Buffer::tiles(0, 1, Format::Bf16)).build().unwrap()
}

fn session() -> Session {
    test_support::emulator().grid(Grid::new(4, 2)).open().unwrap()
}

fn load() -> (Session, Run) {
    let session = session();
    let run = session.load(&program()).unwrap();
    (session, run)
}

/// What the `mix` handler returns.
fn mix(cores: u32, args: &[u32]) -> u32 {
    let arg = |index| args.get(index).copied().unwrap_or(0);
    (0..10).fold(cores, |hash, index| hash.wrapping_mul(31).wrapping_add(arg(index)))
}
