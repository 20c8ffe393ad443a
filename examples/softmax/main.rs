//! Softmax along rows: two reductions, two broadcasts, and the vector unit between them.

use std::time::Duration;

use komorebi::{
    Buffer, Command, Format, Kernel, Program, Session, include_kernels,
    ndarray::{Array2, Axis},
};

/// The matrix, in tiles.
const ROWS: usize = 2;
const WIDTH: usize = 2;

fn main() -> komorebi::Result<()> {
    // Some rows lie near 100 or -100, where exp alone would leave the range of a float.
    let x = Array2::from_shape_fn((32 * ROWS, 32 * WIDTH), |(row, column)| {
        (row % 3) as f64 * 100.0 - 100.0 + ((row * 7 + column * column) % 13) as f64 / 2.0
    });
    let session = Session::open()?;
    let input = session.tensor(&x, Format::Bf16)?;
    let ones = session.tensor(&Array2::<f64>::ones((32, 32)), Format::Bf16)?;
    let result = session.zeros(x.shape(), Format::Bf16)?;

    let cores = ROWS.min(session.cores());
    let program = Program::builder("softmax")
        .kernels(include_kernels!("kernels"))
        .cores(0..cores)
        .define("WIDTH", WIDTH)
        .buffer(Buffer::tiles(0, 2 * WIDTH, Format::Bf16))
        .buffer(Buffer::tiles(1, 1, Format::Bf16))
        .buffer(Buffer::tiles(2, 1, Format::Bf16))
        .buffer(Buffer::tiles(3, WIDTH, Format::Bf16))
        .buffer(Buffer::tiles(16, 2, Format::Bf16))
        .accessor(Kernel::Reader, &input)
        .accessor(Kernel::Writer, &result)
        .build()?;
    let run = session.load(&program)?;
    let command = Command::new("softmax").cores(0..cores).args((&input, &result, &ones, ROWS));
    let event = run.wait(run.submit(command)?, Duration::from_secs(10))?;

    let powers = x.exp();
    let want = &powers / &powers.sum_axis(Axis(1)).insert_axis(Axis(1));
    let got: Array2<f64> = result.read()?;
    // Each step rounds to bf16, which is up to 0.4% off.
    let errors = (&got - &want).abs() / want.abs().mapv(|size| size.max(1e-30));
    let worst = errors.fold(0.0, |worst: f64, &error| worst.max(error));
    assert!(errors.iter().all(|&error| error < 0.03), "an element is off by {worst} of itself");
    println!(
        "the softmax of {} rows is within {:.1}%, in {}",
        x.nrows(),
        100.0 * worst,
        event.elapsed()
    );
    run.stop()
}
