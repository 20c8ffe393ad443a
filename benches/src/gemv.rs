//! Layers with bf16 or block-float weights, beside OpenBLAS's in f32 and a loop over bf16. The
//! weights are already packed, and the program is loaded.

use komorebi::{
    Format, Session,
    ndarray::ArrayView2,
    ops::{Gemv, Weights},
};

use crate::{
    Outcome,
    loaded::{Loaded, agree, chosen},
    measure::{geometric_mean, numbers, race, wanted},
    peers::{Aligned, OpenBlas, Peer},
};

const SIZE: usize = 8192;
/// Inputs and outputs of the small layers, each of which is also taken the other way round.
const SMALL: [[usize; 2]; 6] =
    [[500, 500], [576, 1536], [500, 3000], [1000, 1000], [960, 2560], [3000, 3000]];

fn layer(session: &Session, weights: &Weights, x: &[f32], tokens: usize) -> Outcome<Loaded> {
    let plan = chosen(Gemv::builder(weights, tokens).plan(session)?)?;
    let (x, y) =
        (plan.input(ArrayView2::from_shape((tokens, x.len() / tokens), x)?)?, plan.output()?);
    Ok(Loaded::new(&plan, plan.command(&x, &y)?, y)?)
}

fn row(work: &str, ours: &Loaded, peer: &str, [time, theirs]: [f64; 2]) -> f64 {
    let (Loaded { candidate, elapsed, .. }, ratio) = (ours, theirs / time);
    let [time, theirs] = [time * 1e6, theirs * 1e6];
    println!("| {work} | {candidate} | {time:.0} | {peer} {theirs:.0} | {ratio:.2} | {elapsed} |");
    ratio
}

fn heading() {
    println!("| tokens x K x N | candidate | emulator us | peer us | ratio | on the card |");
    println!("|---|---|---|---|---|---|");
}

pub fn large() -> Outcome {
    heading();
    let (session, blas) = (Session::open()?, OpenBlas::load()?);
    let (w, x) = (Aligned::new(&numbers(SIZE * SIZE, 1)), numbers(SIZE, 2));
    let pack = |format| -> Outcome<_> {
        Ok(Weights::pack(&session, ArrayView2::from_shape((SIZE, SIZE), &w)?, format)?)
    };
    let pairs = w.chunks(2).map(|pair| f32::from_bits(pair[0].to_bits() >> 16 | pair[1].to_bits()));
    let input = Aligned::new(&Vec::from_iter(x.iter().copied().chain(pairs)));
    let source = include_str!("../peers/bf16_gemv.c");
    let peer = Peer::compile(source, &[("K", SIZE), ("N", SIZE)], None, [input.len(), SIZE])?;
    let (weights, mut y) = (pack(Format::Bf16)?, Aligned::zeros(SIZE));
    for format in [Format::Bf16, Format::Bfp8, Format::Bfp4] {
        let work = format!("1 x {SIZE} x {SIZE}, {format}");
        if !wanted(&work) {
            continue;
        }
        let narrow = (format != Format::Bf16).then(|| pack(format)).transpose()?;
        let ours = layer(&session, narrow.as_ref().unwrap_or(&weights), &x, 1)?;
        let times = race(4, 10, [&mut || ours.call(), &mut || peer.call(&input, &mut y)]);
        if narrow.is_none() {
            agree(&ours, &y)?;
        }
        row(&work, &ours, "bf16 loop", times);
    }
    for (tokens, calls) in [(8, 4), (32, 3)] {
        let work = format!("{tokens} x {SIZE} x {SIZE}");
        if !wanted(&work) {
            continue;
        }
        let x = Aligned::new(&numbers(tokens * SIZE, 2));
        let ours = layer(&session, &weights, &x, tokens)?;
        let [mut y, mut transposed] = [(); 2].map(|()| Aligned::zeros(tokens * SIZE));
        let mut by_x = || blas.sgemm.call([tokens, SIZE, SIZE], &x, &w, true, &mut y);
        let mut by_w = || blas.sgemm.call([SIZE, SIZE, tokens], &w, &x, true, &mut transposed);
        let [time, by_x, by_w] = race(4, calls, [&mut || ours.call(), &mut by_x, &mut by_w]);
        agree(&ours, &y)?;
        row(&work, &ours, "OpenBLAS", [time, by_x.min(by_w)]);
    }
    Ok(())
}

pub fn small() -> Outcome {
    heading();
    let (session, blas, mut ratios) = (Session::open()?, OpenBlas::load()?, Vec::new());
    let mut shapes = Vec::from_iter(SMALL.into_iter().flat_map(|[k, n]| [[k, n], [n, k]]));
    shapes.dedup();
    for [k, n] in shapes {
        let work = format!("1 x {k} x {n}");
        if !wanted(&work) {
            continue;
        }
        let (w, x, mut y) = (Aligned::new(&numbers(n * k, 1)), numbers(k, 2), vec![0.0; n]);
        let weights = Weights::pack(&session, ArrayView2::from_shape((n, k), &w)?, Format::Bf16)?;
        let ours = layer(&session, &weights, &x, 1)?;
        let times = race(2, 60, [&mut || ours.call(), &mut || blas.sgemv(&w, &x, &mut y)]);
        agree(&ours, &y)?;
        ratios.push(row(&work, &ours, "OpenBLAS", times));
    }
    println!("\nGeometric mean: {:.2}", geometric_mean(&ratios));
    Ok(())
}
