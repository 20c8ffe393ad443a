//! What the emulator's checks and its exact arithmetic cost, on the matmul.

use komorebi::{
    Arithmetic, Format, Load, Result, Session, SessionBuilder, ndarray::ArrayView2, ops::Matmul,
};

use crate::{
    Outcome,
    measure::{TIMEOUT, median, numbers, seconds},
};

/// Loads a square product, and returns what runs it.
fn product(session: SessionBuilder, size: usize) -> Result<impl FnMut()> {
    let session = session.open()?;
    let upload = |seed| {
        let values = numbers(size * size, seed);
        session.tensor(ArrayView2::from_shape((size, size), &values).expect("square"), Format::Bf16)
    };
    let plan = Matmul::builder(size, size, size).plan(&session)?;
    let command = plan.command(&upload(1)?, &upload(2)?, &plan.output()?)?;
    let run = session.load(Load::new(plan.program()).deadline(TIMEOUT))?;
    let multiply = move || run.submit(command.clone()).and_then(|handle| run.wait(handle, TIMEOUT));
    multiply()?;
    Ok(move || _ = multiply().expect("it has run before"))
}

pub fn run() -> Outcome {
    println!("| size | this | against | ms | ms | ratio |\n|---|---|---|---|---|---|");
    let checks = ("checks on", Session::builder(), "checks off", Session::builder().allow("all"));
    let exact = Session::builder().arithmetic(Arithmetic::Exact);
    let exact = ("exact", exact, "fast", Session::builder());
    for (size, turns, (name, this, other, that)) in
        [(512, 101, &checks), (1024, 31, &checks), (512, 7, &exact)]
    {
        let (mut this, mut that) = (product(this.clone(), size)?, product(that.clone(), size)?);
        // The difference is smaller than the machine's drift, so each ratio is of two neighbours.
        let pairs: Vec<_> = (0..turns).map(|_| [seconds(&mut this), seconds(&mut that)]).collect();
        let of = |part: fn(&[f64; 2]) -> f64| median(pairs.iter().map(part).collect());
        let (this, that) = (of(|pair| pair[0] * 1e3), of(|pair| pair[1] * 1e3));
        let ratio = of(|pair| pair[0] / pair[1]);
        println!("| {size} | {name} | {other} | {this:.2} | {that:.2} | {ratio:.2} |");
    }
    Ok(())
}
