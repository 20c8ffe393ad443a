//! What the emulator's checks and its exact arithmetic cost, on the matmul.

use komorebi::{Arithmetic, Session, SessionBuilder};

use crate::{
    Outcome,
    matmul::product,
    measure::{median, numbers, seconds},
};

pub fn run() -> Outcome {
    println!("| size | this | against | ms | ms | ratio |\n|---|---|---|---|---|---|");
    let checks = ("checks on", Session::builder(), "checks off", Session::builder().allow("all"));
    let exact = Session::builder().arithmetic(Arithmetic::Exact);
    let exact = ("exact", exact, "fast", Session::builder());
    for (size, turns, (name, this, other, that)) in
        [(512, 101, &checks), (1024, 31, &checks), (512, 7, &exact)]
    {
        let (a, b) = (numbers(size * size, 1), numbers(size * size, 2));
        let load =
            |session: &SessionBuilder| product(&session.clone().open()?, [size; 3], [&a, &b], Ok);
        let (this, that) = (load(this)?, load(that)?);
        // The difference is smaller than the machine's drift, so each ratio is of two neighbours.
        let pairs: Vec<_> =
            (0..turns).map(|_| [&this, &that].map(|it| seconds(|| it.call()))).collect();
        let of = |part: fn(&[f64; 2]) -> f64| median(pairs.iter().map(part).collect());
        let (this, that) = (of(|pair| pair[0] * 1e3), of(|pair| pair[1] * 1e3));
        let ratio = of(|pair| pair[0] / pair[1]);
        println!("| {size} | {name} | {other} | {this:.2} | {that:.2} | {ratio:.2} |");
    }
    Ok(())
}
