//! Square products of bf16 with fp32 sums, beside OpenBLAS's sgemm. The operands are already where
//! each side wants them, and the program is loaded.

use komorebi::{
    Format, Load, Session,
    ndarray::{Array2, ArrayView2},
    ops::Matmul,
};

use crate::{
    Outcome,
    measure::{PATIENCE, numbers, race},
    openblas,
};

pub fn run() -> Outcome {
    println!(
        "| size | emulator GFLOP/s | OpenBLAS GFLOP/s | ratio | on the card |\n|---|---|---|---|---|"
    );
    let session = Session::open()?;
    for (size, calls) in [(512, 20), (1024, 6), (2048, 2)] {
        let (a, b) = (numbers(size * size, 1), numbers(size * size, 2));
        let upload = |values| {
            session
                .tensor(ArrayView2::from_shape((size, size), values).expect("square"), Format::Bf16)
        };
        let plan = Matmul::builder(size, size, size).plan(&session)?;
        let (c, mut theirs) = (plan.output()?, vec![0.0; size * size]);
        let command = plan.command(&upload(&a)?, &upload(&b)?, &c)?;
        let run = session.load(Load::new(plan.program()).deadline(PATIENCE))?;
        let multiply = || run.submit(command.clone()).and_then(|handle| run.wait(handle, PATIENCE));
        let modelled = multiply()?.elapsed();

        let mut ours = || drop(multiply().expect("it has run before"));
        let times =
            race(5, calls, [&mut ours, &mut || openblas::sgemm([size; 3], &a, &b, &mut theirs)]);
        let ours: Array2<f32> = c.read()?;
        if ours
            .iter()
            .zip(&theirs)
            .any(|(ours, theirs)| (ours - theirs).abs() > theirs.abs() / 256.0 + 1e-3)
        {
            return Err(format!("the two products of size {size} differ").into());
        }
        let [ours, theirs] = times.map(|seconds| 2.0 * (size as f64).powi(3) / seconds / 1e9);
        println!("| {size} | {ours:.0} | {theirs:.0} | {:.2} | {modelled} |", ours / theirs);
    }
    Ok(())
}
