//! The kernels of tt-metal's programming examples, unchanged, with the buffers and arguments that
//! their hosts give them. `.ci/ttnn` installs them, names their tree in `KOMOREBI_TTNN` and runs these.

mod elementwise;
mod matmul;
mod movement;
mod prints;

use std::{env, path::PathBuf};

use komorebi::{
    Buffer, Format, Grid, Kernel, Kernels, Program, ProgramBuilder, Result, Session,
    SessionBuilder, ndarray::Array2,
};
use test_support::{PATIENCE, Random, emulator};

fn tt_metal() -> PathBuf {
    PathBuf::from(env::var_os("KOMOREBI_TTNN").expect("run these tests with .ci/ttnn"))
        .join("tt_metal")
}

fn builder() -> SessionBuilder {
    emulator().grid(Grid::new(4, 2)).on_print(|_, _, _| ())
}

fn session() -> Session {
    builder().open().unwrap()
}

/// A program on the first core. Its reader, compute kernel and writer are files of an example's
/// `kernels` folder, or "" for none.
fn example(name: &str, files: [&str; 3]) -> ProgramBuilder {
    let folder = tt_metal().join("programming_examples").join(name).join("kernels");
    let given = Kernel::ALL.into_iter().zip(files).filter(|(_, file)| !file.is_empty());
    let kernels = given.fold(Kernels::new(), |all, (kernel, file)| {
        all.file(kernel, folder.join(format!("{file}.cpp")))
    });
    Program::builder(name.replace('/', "_")).kernels(kernels).cores(0..1)
}

/// Adds buffers with these indices, each of so many bf16 tiles.
fn with_tiles(program: ProgramBuilder, indices: &[u32], tiles: usize) -> ProgramBuilder {
    let buffers = indices.iter().map(|&index| Buffer::tiles(index, tiles, Format::Bf16));
    buffers.fold(program, ProgramBuilder::buffer)
}

/// Quarters from -2 to 2, whose sums bf16 holds.
fn numbers(rows: usize, columns: usize, seed: u64) -> Array2<f32> {
    let mut random = Random(seed);
    Array2::from_shape_fn((rows, columns), |_| (random.below(17) as f32 - 8.0) / 4.0)
}

fn attempt(session: &Session, parts: impl IntoIterator<Item = ProgramBuilder>) -> Result<()> {
    let programs = parts.into_iter().map(ProgramBuilder::build).collect::<Result<Vec<_>>>()?;
    session.launch_together(&programs, PATIENCE).map(drop)
}

fn launch(session: &Session, parts: impl IntoIterator<Item = ProgramBuilder>) {
    attempt(session, parts).unwrap_or_else(|error| panic!("{error}"));
}

/// Each element may be off by `share` of its size, or of 1 if it is smaller.
#[track_caller]
fn assert_close(got: &Array2<f32>, want: &Array2<f32>, share: f32) {
    assert_eq!(got.shape(), want.shape());
    for ((at, got), want) in got.indexed_iter().zip(want) {
        assert!((got - want).abs() <= share * want.abs().max(1.0), "{at:?} is {got}, not {want}");
    }
}
