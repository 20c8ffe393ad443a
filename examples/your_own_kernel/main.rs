//! Your own kernel: the project that `kmr new` makes, changed to add up the squares of the tiles.

use komorebi::{
    Buffer, Elapsed, Format, Program, Session, include_kernels,
    ndarray::{Array2, Array3, Axis},
    testing::{Tolerance, assert_close},
};

// The struct `Sum`, and the constants `MINE`, `ARRIVALS`, `SLOTS` and `SUM`.
komorebi::handlers!("kernels/handlers.h");

/// The right answer, worked out on the host.
fn expected(numbers: &Array3<f32>) -> Array2<f32> {
    (numbers * numbers).sum_axis(Axis(0))
}

/// Runs the kernels on so many tiles and cores. Panics if their answer is wrong.
fn check(session: &Session, tiles: usize, cores: usize) -> komorebi::Result<Elapsed> {
    // Integers from -2 to 2, whose sums are exact in bf16.
    let numbers = Array3::from_shape_fn((tiles, 32, 32), |(tile, row, column)| {
        ((tile * 1024 + row * 32 + column) * 2_654_435_761 / 4096 % 5) as f32 - 2.0
    });
    let source = session.tensor(&numbers, Format::Bf16)?;
    let total = session.zeros([32, 32], Format::Bf16)?;

    let program = Program::builder("sum")
        .kernels(include_kernels!("kernels"))
        .buffer(Buffer::tiles(MINE, 2, Format::Bf16))
        .buffer(Buffer::tiles(ARRIVALS, SLOTS as usize, Format::Bf16))
        .buffer(Buffer::tiles(SUM, 1, Format::Bf16))
        .fp32_accumulate(true)
        .build()?;
    let run = session.load(&program)?;
    let sum = Sum { source: &source, total: &total, tiles: tiles as u32 };
    let event = run.call(sum.on(0..cores))?;
    run.stop()?;

    let answer: Array2<f32> = total.read()?;
    assert_close(&answer, &expected(&numbers), Tolerance::EXACT);
    Ok(event.elapsed())
}

fn main() -> komorebi::Result<()> {
    let session = Session::open()?;
    for cores in [1, 8, 64].into_iter().filter(|&cores| cores <= session.cores()) {
        let elapsed = check(&session, 48, cores)?;
        println!("48 tiles on {cores:2} of the cores: correct, in {elapsed}");
    }
    Ok(())
}

#[test]
fn the_answer_is_right_with_even_uneven_and_empty_shares() -> komorebi::Result<()> {
    let session = Session::open()?;
    for (tiles, cores) in [(1, 1), (8, 4), (10, 3), (2, 7)] {
        check(&session, tiles, cores.min(session.cores()))?;
    }
    Ok(())
}
