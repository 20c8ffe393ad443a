//! Kernels as users write them, on the whole grid and in bf16, beside numpy's f32.

use komorebi::{
    Arg, Buffer, Command, Format, Kernel, Kernels, Program, Session, Tensor, include_kernels,
    ndarray::{Array2, Axis},
};

use crate::{
    Outcome,
    measure::{TIMEOUT, numbers, race, wanted},
    peers::Numpy,
};

/// The tiles of a row.
const WIDTH: usize = 32;
const EPSILON: f32 = 1e-3;

fn matrix(rows: usize, seed: u64) -> Outcome<Array2<f32>> {
    Ok(Array2::from_shape_vec((rows, 32 * WIDTH), numbers(rows * 32 * WIDTH, seed))?)
}

/// A plain launch that sets `c` to `a + b`, with a barrier after each tile.
pub fn add(session: &Session, [a, b, c]: [&Tensor; 3]) -> Outcome<Program> {
    let (tiles, [first, second, sum]) = (c.pages() / session.cores(), [a, b, c].map(Arg::from));
    let program = Program::builder("add").kernels(include_kernels!("../kernels/add"));
    let buffers = [0, 1, 16].map(|index| Buffer::tiles(index, 2, Format::Bf16));
    Ok((buffers.into_iter().fold(program, |program, buffer| program.buffer(buffer)))
        .accessor(Kernel::Reader, a)
        .accessor(Kernel::Writer, c)
        .core_args(Kernel::Reader, move |core| (first.clone(), second.clone(), core * tiles, tiles))
        .args(Kernel::Compute, [tiles])
        .core_args(Kernel::Writer, move |core| (sum.clone(), core * tiles, tiles))
        .build()?)
}

/// Races `ours`, which must leave `expected` in `result`.
fn row(name: &str, ours: &mut dyn FnMut(), result: &Tensor, expected: &Array2<f32>) -> Outcome {
    if !wanted(name) {
        return Ok(());
    }
    let mut numpy = Numpy::start(name, expected.dim().into())?;
    let [time, theirs] = race(4, 3, [ours, &mut || numpy.call()]).map(|seconds| seconds * 1e3);
    let found: Array2<f32> = result.read()?;
    // Each step rounds to bf16, and so does each partial sum of a row.
    if !found.iter().zip(expected).all(|(found, it)| (found - it).abs() <= 0.05 * it.abs()) {
        return Err(format!("the result of `{name}` is wrong").into());
    }
    println!("| {name} | {} | {time:.1} | {theirs:.1} | {:.2} |", result.pages(), theirs / time);
    Ok(())
}

pub fn run() -> Outcome {
    println!("| kernel | tiles | emulator ms | numpy ms | ratio |\n|---|---|---|---|---|");
    let session = Session::open()?;
    let (cores, upload) = (session.cores(), |it: &Array2<f32>| session.tensor(it, Format::Bf16));

    let (a, b) = (matrix(256 * cores, 1)?, matrix(256 * cores, 2)?);
    let c = session.zeros(a.shape(), Format::Bf16)?;
    let program = add(&session, [&upload(&a)?, &upload(&b)?, &c])?;
    row("add", &mut || _ = session.launch(&program, TIMEOUT).expect("it is right"), &c, &(a + b))?;

    let (x, gain) = (matrix(64 * cores, 1)?, matrix(1, 2)?);
    let (input, gains, ones) = (upload(&x)?, upload(&gain)?, upload(&Array2::ones((32, 32)))?);
    let result = session.zeros(x.shape(), Format::Bf16)?;
    let example = |name: &str, kernels: Kernels, expected: Array2<f32>| {
        let pages = [(0, 2 * WIDTH), (1, 1), (2, 1), (3, WIDTH), (4, WIDTH), (16, 2)];
        let buffers = pages.map(|(index, pages)| Buffer::tiles(index, pages, Format::Bf16));
        let program = Program::builder(name).kernels(kernels).define("WIDTH", WIDTH);
        let program = (buffers.into_iter().fold(program, |program, buffer| program.buffer(buffer)))
            .accessor(Kernel::Reader, &input)
            .accessor(Kernel::Writer, &result);
        let run = session.load(&program.build()?)?;
        let args = (&input, &result, &ones, 2 * cores, &gains, 1.0 / x.ncols() as f32, EPSILON);
        let command = Command::new(name).cores(0..cores).args(args);
        let call = || run.wait(run.submit(command.clone())?, TIMEOUT);
        row(name, &mut || _ = call().expect("it is right"), &result, &expected)
    };
    let sums = |values: Array2<f32>| values.sum_axis(Axis(1)).insert_axis(Axis(1));
    let softmax = x.exp() / sums(x.exp());
    example("softmax", include_kernels!("../../examples/softmax/kernels"), softmax)?;
    let norm = &x / (sums(x.pow2()) / x.ncols() as f32 + EPSILON).sqrt() * &gain;
    example("rmsnorm", include_kernels!("../../examples/rmsnorm/kernels"), norm)
}
