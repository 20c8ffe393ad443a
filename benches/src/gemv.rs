//! A layer of 8192 x 8192 in bf16, beside OpenBLAS's in f32. The weights are already packed, and the
//! program is loaded.

use komorebi::{
    Format, Session,
    ndarray::ArrayView2,
    ops::{Gemv, Weights},
};

use crate::{
    Outcome,
    loaded::{Loaded, agree, chosen},
    measure::{numbers, race},
    openblas,
};

const SIZE: usize = 8192;

pub fn run() -> Outcome {
    println!("| tokens | candidate | emulator ms | OpenBLAS ms | ratio | on the card |");
    println!("|---|---|---|---|---|---|");
    let (session, w) = (Session::open()?, numbers(SIZE * SIZE, 1));
    let weights = Weights::pack(&session, ArrayView2::from_shape((SIZE, SIZE), &w)?, Format::Bf16)?;
    for (tokens, calls) in [(1, 12), (8, 5), (32, 3)] {
        let plan = chosen(Gemv::builder(&weights, tokens).plan(&session)?)?;
        let (x, y) = (numbers(tokens * SIZE, 2), plan.output()?);
        let command =
            plan.command(&plan.input(ArrayView2::from_shape((tokens, SIZE), &x)?)?, &y)?;
        let (ours, mut theirs) = (Loaded::new(&plan, command, y)?, vec![0.0; tokens * SIZE]);
        let mut blas = || openblas::layer([tokens, SIZE, SIZE], &x, &w, &mut theirs);
        let [time, blas] = race(5, calls, [&mut || ours.call(), &mut blas]).map(|time| time * 1e3);
        agree(&ours, &theirs)?;
        let (Loaded { candidate, elapsed, .. }, ratio) = (ours, blas / time);
        println!("| {tokens} | {candidate} | {time:.1} | {blas:.1} | {ratio:.2} | {elapsed} |");
    }
    Ok(())
}
