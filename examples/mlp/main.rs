//! A small network that feeds on its own output: gemv, an activation of our own, gemv.
//!
//! The three programs are loaded once, side by side. Then 1,000 steps run with no tensor leaving the
//! device: first as commands from the host, and then as a graph that the device replays by itself.

use std::time::Duration;

use komorebi::{
    Buffer, Command, Format, Kernel, Load, Program, Session,
    engines::Graph,
    half::bf16,
    include_kernels,
    ndarray::{Array1, Array2},
    ops::{Gemv, Weights},
};

const WIDTH: usize = 32;
const HIDDEN: usize = 64;
const STEPS: u32 = 1000;
const PATIENCE: Duration = Duration::from_secs(60);

/// Repeatable numbers from -`size` to `size` that bf16 holds exactly.
fn random(shape: (usize, usize), size: f32, mut state: u32) -> Array2<f32> {
    Array2::from_shape_simple_fn(shape, || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        bf16::from_f32(size * state as i32 as f32 / i32::MAX as f32).into()
    })
}

fn main() -> komorebi::Result<()> {
    let (w_up, w_down) = (random((HIDDEN, WIDTH), 0.25, 1), random((WIDTH, HIDDEN), 0.125, 2));
    let (bias, start) = (random((1, WIDTH), 1.0, 3), random((1, WIDTH), 1.0, 4));
    let (bias, start) = (bias.row(0), start.row(0));

    let session = Session::open()?;
    let up = Weights::pack(&session, &w_up, Format::Bf16)?;
    let down = Weights::pack(&session, &w_down, Format::Bf16)?.with_bias(bias)?;
    let up = Gemv::builder(&up, 1).cores(1).plan(&session)?;
    let down = Gemv::builder(&down, 1).cores(1).plan(&session)?;
    let (x, hidden) = (up.input(start)?, up.output()?);

    // One token is in tiles of one row.
    let tiles = |index| Buffer::tiles(index, hidden.pages(), Format::Bf16).tile_rows(1);
    let activation = Program::builder("activation")
        .kernels(include_kernels!("kernels"))
        .cores(1..2)
        .buffer(tiles(0))
        .buffer(tiles(16))
        .fp32_accumulate(true)
        .accessor(Kernel::Reader, &hidden)
        .accessor(Kernel::Writer, &hidden)
        .build()?;
    let run =
        session.load(Load::new(up.program()).and(&activation).and(&down.program().on(2..3)))?;
    let step = [
        up.command(&x, &hidden)?,
        Command::new("activate").args((&hidden, hidden.pages())),
        down.command(&hidden, &x)?,
    ];

    // The programs are on different cores, so only `after` puts their commands in order.
    let mut last = None;
    for command in (0..STEPS).flat_map(|_| step.clone()) {
        last = Some(run.submit(last.into_iter().fold(command, Command::after))?);
    }
    run.drain(PATIENCE)?;
    let fed: Array1<f32> = x.read()?;

    x.write(start)?;
    let mut graph = Graph::chain("mlp", step);
    graph.repeat(STEPS);
    let upload = run.upload(&graph)?;
    let outcome = run.outcome(run.start(&upload, ())?, PATIENCE)?;
    assert_eq!((outcome.rounds(), x.read()?), (STEPS, fed.clone()));

    // These weights draw any start to one point, so rounding does not pile up, and the host finds
    // that point in a few steps.
    let on_host = |x: Array1<f32>, _| w_down.dot(&w_up.dot(&x).mapv(|h| h.max(0.0).powi(2))) + bias;
    let expected = (0..40).fold(start.to_owned(), on_host);
    let error = (fed - expected).fold(0.0, |most: f32, off| most + off * off).sqrt();
    assert!(error < 0.03, "the state is off by {error}");
    println!("{STEPS} steps are correct to {error:.0e}, and the graph gives the same bits");
    println!("as a graph they took {}", outcome.elapsed());
    run.stop()
}
