//! RMS normalisation of rows, as in a language model: a reduction, then a broadcast each way.

use std::time::Duration;

use komorebi::{
    Buffer, Command, Format, Kernel, Program, Session, include_kernels,
    ndarray::{Array1, Array2, Axis},
};

/// The matrix, in tiles.
const ROWS: usize = 2;
const WIDTH: usize = 2;
const EPSILON: f32 = 1e-3;

fn main() -> komorebi::Result<()> {
    // In the smallest rows, epsilon matters.
    let x = Array2::from_shape_fn((32 * ROWS, 32 * WIDTH), |(row, column)| {
        (((row * 7 + column * column) % 13) as f64 - 6.5) * 2.0_f64.powi(row as i32 % 12 - 8)
    });
    let gain = Array1::from_shape_fn(32 * WIDTH, |column| 0.5 + (column % 7) as f64 / 4.0);
    let session = Session::open()?;
    let input = session.tensor(&x, Format::Bf16)?;
    let ones = session.tensor(&Array2::<f64>::ones((32, 32)), Format::Bf16)?;
    let gains = session.tensor(&gain, Format::Bf16)?;
    let result = session.zeros(x.shape(), Format::Bf16)?;

    let cores = ROWS.min(session.cores());
    let program = Program::builder("rmsnorm")
        .kernels(include_kernels!("kernels"))
        .cores(0..cores)
        .define("WIDTH", WIDTH)
        .buffer(Buffer::tiles(0, 2 * WIDTH, Format::Bf16))
        .buffer(Buffer::tiles(1, 1, Format::Bf16))
        .buffer(Buffer::tiles(2, 1, Format::Bf16))
        .buffer(Buffer::tiles(3, WIDTH, Format::Bf16))
        .buffer(Buffer::tiles(4, WIDTH, Format::Bf16))
        .buffer(Buffer::tiles(16, 2, Format::Bf16))
        .accessor(Kernel::Reader, &input)
        .accessor(Kernel::Writer, &result)
        .build()?;
    let run = session.load(&program)?;
    let command = Command::new("rmsnorm").cores(0..cores).args((
        &input,
        &result,
        &ones,
        ROWS,
        &gains,
        1.0 / x.ncols() as f32,
        EPSILON,
    ));
    let event = run.wait(run.submit(command)?, Duration::from_secs(10))?;

    let means = x.pow2().sum_axis(Axis(1)).insert_axis(Axis(1)) / x.ncols() as f64;
    let want = &x / &(means + f64::from(EPSILON)).sqrt() * &gain;
    let got: Array2<f64> = result.read()?;
    // Each step rounds to bf16, which is up to 0.4% off.
    let errors = (&got - &want).abs() / want.abs().mapv(|size| size.max(1e-30));
    let worst = errors.fold(0.0, |worst: f64, &error| worst.max(error));
    assert!(errors.iter().all(|&error| error < 0.03), "an element is off by {worst} of itself");
    println!(
        "the norm of {} rows is within {:.1}%, in {}",
        x.nrows(),
        100.0 * worst,
        event.elapsed()
    );
    run.stop()
}
