//! Square products of bf16 with fp32 sums, beside OpenBLAS's and faer's of f32. The operands are
//! already where each side wants them, and the program is loaded.

use faer::{Accum, MatMut, MatRef, Par, linalg::matmul::matmul};
use komorebi::{Format, Result, Session, ndarray::ArrayView2, ops::Matmul};

use crate::{
    Outcome,
    loaded::{Loaded, agree, chosen},
    measure::{numbers, race, threads},
    openblas,
};

/// Loads a product of `size` x `size` matrices, with the candidate that `choose` picks.
pub fn square(
    session: &Session,
    size: usize,
    operands: [&[f32]; 2],
    choose: fn(Matmul) -> Result<Matmul>,
) -> Result<Loaded> {
    let view = |values| ArrayView2::from_shape((size, size), values).expect("it is square");
    let [a, b] = operands.map(|values| session.tensor(view(values), Format::Bf16));
    let plan = choose(Matmul::builder(size, size, size).plan(session)?)?;
    let c = plan.output()?;
    Loaded::new(&plan, plan.command(&a?, &b?, &c)?, c)
}

pub fn run() -> Outcome {
    println!("| size | candidate | emulator GFLOP/s | OpenBLAS | faer | ratio | on the card |");
    println!("|---|---|---|---|---|---|---|");
    let session = Session::open()?;
    for (size, calls) in [(512, 20), (1024, 6), (2048, 2)] {
        let (a, b) = (numbers(size * size, 1), numbers(size * size, 2));
        let ours = square(&session, size, [&a, &b], chosen)?;
        let (mut by_blas, mut by_faer) = (vec![0.0; size * size], vec![0.0; size * size]);
        let mut blas = || openblas::sgemm([size; 3], &a, &b, &mut by_blas);
        // faer is fastest on column-major matrices, which the transposes of row-major ones are.
        let mut faer = || {
            let [a, b] = [&a, &b].map(|all| MatRef::from_column_major_slice(all, size, size));
            let c = MatMut::from_column_major_slice_mut(&mut by_faer, size, size);
            matmul(c, Accum::Replace, b, a, 1.0, Par::rayon(threads()));
        };
        let times = race(5, calls, [&mut || ours.call(), &mut blas, &mut faer]);
        agree(&ours, &by_blas)?;
        agree(&ours, &by_faer)?;
        let [rate, blas, faer] = times.map(|seconds| 2.0 * (size as f64).powi(3) / seconds / 1e9);
        let (ratio, Loaded { candidate: name, elapsed, .. }) = (rate / blas.max(faer), ours);
        println!(
            "| {size} | {name} | {rate:.0} | {blas:.0} | {faer:.0} | {ratio:.2} | {elapsed} |"
        );
    }
    Ok(())
}
