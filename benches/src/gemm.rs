//! Products in true f32 and f64, beside OpenBLAS's `sgemm` and `dgemm`. The operands are already
//! where each side wants them, and the program is loaded.

use komorebi::{Element, Format, Session, ndarray::ArrayView2, ops::Matmul};

use crate::{
    Outcome,
    loaded::{Loaded, chosen},
    measure::{numbers, race, wanted},
    peers::{Aligned, Gemm, OpenBlas},
};

fn row<T: Element + From<f32> + PartialEq + Default>(
    session: &Session,
    format: Format,
    lengths @ [m, k, n]: [usize; 3],
    peer: Gemm<T>,
) -> Outcome {
    if !wanted(&format!("{m} x {k} x {n}")) {
        return Ok(());
    }
    let matrix =
        |count, seed| Aligned::new(&Vec::from_iter(numbers(count, seed).into_iter().map(T::from)));
    let (a, b, mut theirs) = (matrix(m * k, 1), matrix(k * n, 2), matrix(m * n, 3));
    let left = session.tensor(ArrayView2::from_shape((m, k), &a)?, format)?;
    let right = session.tensor(ArrayView2::from_shape((k, n), &b)?, format)?;
    let plan = chosen(Matmul::of(&left, &right)?.plan(session)?)?;
    let c = plan.output()?;
    let ours = Loaded::new(&plan, plan.command(&left, &right, &c)?, c)?;
    let calls = (4_000_000_000 / (m * k * n)).clamp(1, 20);
    let times = race(
        5,
        calls,
        [&mut || ours.call(), &mut || peer.call(lengths, &a, &b, false, &mut theirs)],
    );
    // The operands have 8 bits, so both sides' sums are exact.
    if ours.output::<T>()?.as_slice() != Some(&theirs) {
        return Err(format!("the {format} results of {m} x {k} x {n} differ").into());
    }
    let [rate, blas] = times.map(|seconds| 2.0 * (m * k * n) as f64 / seconds / 1e9);
    let (candidate, ratio) = (ours.candidate, rate / blas);
    println!("| {m} x {k} x {n} | {format} | {candidate} | {rate:.0} | {blas:.0} | {ratio:.2} |");
    Ok(())
}

pub fn run() -> Outcome {
    println!("| size | format | candidate | emulator GFLOP/s | OpenBLAS | ratio |");
    println!("|---|---|---|---|---|---|");
    let (session, blas) = (Session::open()?, OpenBlas::load()?);
    for lengths in [[512; 3], [1500, 3000, 1100], [2048; 3]] {
        row(&session, Format::F32, lengths, blas.sgemm)?;
        row(&session, Format::F64, lengths, blas.dgemm)?;
    }
    Ok(())
}
