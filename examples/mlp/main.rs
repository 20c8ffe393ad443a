//! A small network that feeds on its own output: gemv, an activation of our own, gemv. The three
//! share cores, and the device replays 1,000 steps with no tensor leaving it.

use komorebi::{Buffer, Format::Bf16, Layout, Program, Session, ndarray::*, ops::Weights};

komorebi::handlers!("kernels/handlers.h");

/// Scattered numbers from -`size` to `size`, which bf16 holds exactly.
fn numbers(shape: (usize, usize), size: f32) -> Array2<f32> {
    let scatter = |(i, j)| (i * i * 37 + j * j * 11 + i * j * 5) % 67 % 33;
    Array2::from_shape_fn(shape, |index| size * (scatter(index) as f32 / 16.0 - 1.0))
}

fn main() -> komorebi::Result<()> {
    let (w_up, w_down) = (numbers((64, 32), 0.25), numbers((32, 64), 0.125));
    let bias = numbers((32, 1), 1.0).remove_axis(Axis(1));
    let session = Session::open()?;
    let up = Weights::pack(&session, &w_up, Bf16)?;
    let down = Weights::pack(&session, &w_down, Bf16)?.with_bias(&bias)?;
    let x = session.zeros_in([32], Bf16, Layout::ShortTile(1))?; // one token, in tiles of one row

    let [input, output] = [INPUT, OUTPUT].map(|index| Buffer::tiles(index, 2, Bf16).tile_rows(1));
    let activation = Program::builder("activation").kernels(komorebi::include_kernels!("kernels"));
    let activation = activation.cores(0..2).buffer(input).buffer(output).fp32_accumulate(true);

    let mut network = session.record("mlp");
    network.uses(&activation.build()?).repeat(1000, |step| {
        let hidden = step.gemv(&up, &x)?;
        step.call(Activate { values: &hidden }).gemv_into(&down, &hidden, &x)
    })?;
    let took = network.load()?.run(())?.elapsed();

    // These weights draw any start to one point, which the host finds in a few steps.
    let on_host = |x: Array1<f32>, _| w_down.dot(&w_up.dot(&x).mapv(|h| h.max(0.0)).pow2()) + &bias;
    let expected = (0..40).fold(Array1::zeros(32), on_host);
    let error = (x.read::<f32, Ix1>()? - expected).pow2().sum().sqrt();
    assert!(error < 0.03, "the state is off by {error}");
    println!("1000 steps are correct to {error:.0e}, and took {took}");
    Ok(())
}
