//! One layer of a language model, applied to 1, 8 and 32 tokens.
//!
//! `cargo run --example gemv -- MODEL.safetensors [TENSOR]` takes the layer from a file: the named
//! matrix, or the first of an MLP. With no arguments the weights are random.

mod layer;

use std::{env, error::Error, process::ExitCode, time::Duration};

use komorebi::{
    Format, Session,
    ndarray::Array2,
    ops::{Gemv, Weights},
};

use layer::{Layer, random};

fn run() -> Result<(), Box<dyn Error>> {
    let mut args = env::args().skip(1);
    let Layer { name, w, bias } = match args.next() {
        Some(path) => Layer::read(&path, args.next()).map_err(|why| format!("{path}: {why}"))?,
        None => Layer::random(),
    };
    println!("{name}: {} outputs from {} inputs", w.nrows(), w.ncols());

    let session = Session::open()?;
    let weights = Weights::pack(&session, &w, Format::Bf16)?.with_bias(&bias)?;
    for tokens in [1, 8, 32] {
        let gemv = Gemv::builder(&weights, tokens).plan(&session)?;
        let x = random((tokens, w.ncols()), 3);
        let y = gemv.output()?;
        let run = session.load(gemv.program())?;
        let handle = run.submit(gemv.command(&gemv.input(&x)?, &y)?)?;
        let time = run.wait(handle, Duration::from_secs(60))?.elapsed();
        run.stop()?;

        // X, W and Y are each rounded to bf16, by at most 1 part in 256.
        let (y, expected): (Array2<f32>, _) = (y.read()?, x.dot(&w.t()) + &bias);
        let norm = |values: &Array2<f32>| values.pow2().sum().sqrt();
        let error = norm(&(y - &expected)) / norm(&expected).max(f32::MIN_POSITIVE);
        if error.is_nan() || error > 3.0 / 256.0 {
            return Err(format!("the result for {tokens} tokens is off by {error:.1e}").into());
        }
        println!("M = {tokens:2}: relative error {error:.1e}, {} cores, {time}", gemv.cores());
    }
    Ok(())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
