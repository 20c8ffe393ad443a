//! Comparisons, statistics and traces.

mod advice;
mod compare;
mod limits;
mod traces;

use komorebi::{
    Buffer, Command, Format, Grid, Kernel, Program, ProgramBuilder, Session, SessionBuilder,
    Tensor, include_kernels, ndarray::Array3,
};

const TILES: usize = 32;

/// A session, and what the handler `double` works on.
struct Bench {
    session: Session,
    program: Program,
    numbers: Array3<f32>,
    source: Tensor,
    target: Tensor,
}

/// Any tensor of bf16 tiles gives the layout of them all.
fn describe(name: &str, tiles: &Tensor, input_pages: usize) -> ProgramBuilder {
    Program::builder(name)
        .kernels(include_kernels!("kernels"))
        .buffer(Buffer::tiles(0, input_pages, Format::Bf16))
        .buffer(Buffer::tiles(16, 2, Format::Bf16))
        .semaphore(0)
        .accessor(Kernel::Reader, tiles)
        .accessor(Kernel::Writer, tiles)
}

impl Bench {
    fn new() -> Self {
        Self::of(test_support::emulator())
    }

    fn traced() -> Self {
        Self::of(test_support::emulator().trace(true))
    }

    fn of(builder: SessionBuilder) -> Self {
        let session = builder.grid(Grid::new(4, 2)).open().unwrap();
        let numbers = Array3::from_shape_fn((TILES, 32, 32), |(t, r, c)| (t + r + c) as f32);
        let source = session.tensor(&numbers, Format::Bf16).unwrap();
        let target = session.zeros(numbers.shape(), Format::Bf16).unwrap();
        let program = describe("limits", &source, 2).build().unwrap();
        Self { session, program, numbers, source, target }
    }

    /// Doubles the first tiles, with some more additions and writes for each.
    fn double(&self, cores: usize, tiles: usize, [additions, writes]: [u32; 2]) -> Command {
        let args = (&self.source, &self.target, tiles, additions, writes);
        Command::new("double").cores(0..cores).args(args)
    }
}
