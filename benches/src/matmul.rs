//! Products of bf16 with fp32 sums, beside OpenBLAS's of f32 and oneDNN's of bf16. The operands are
//! already where each side wants them, and the program is loaded.

use komorebi::{Format, Result, Session, ndarray::ArrayView2, ops::Matmul};

use crate::{
    Outcome,
    loaded::{Loaded, agree, chosen},
    measure::{flag, numbers, race, wanted},
    peers::{Aligned, OpenBlas, Peer},
};

/// Loads an `m` x `k` x `n` product, with the candidate that `choose` picks.
pub fn product(
    session: &Session,
    [m, k, n]: [usize; 3],
    [a, b]: [&[f32]; 2],
    choose: fn(Matmul) -> Result<Matmul>,
) -> Outcome<Loaded> {
    let a = session.tensor(ArrayView2::from_shape((m, k), a)?, Format::Bf16)?;
    let b = session.tensor(ArrayView2::from_shape((k, n), b)?, Format::Bf16)?;
    let plan = choose(Matmul::builder(m, k, n).plan(session)?)?;
    let c = plan.output()?;
    Ok(Loaded::new(&plan, plan.command(&a, &b, &c)?, c)?)
}

/// oneDNN's product, if the host has the bf16 instructions that make it quicker than one in f32.
fn onednn([m, k, n]: [usize; 3]) -> Outcome<Option<Peer<f32>>> {
    if !is_x86_feature_detected!("avx512bf16") {
        return Ok(None);
    }
    let library = flag("--onednn").ok_or("oneDNN is missing; run scripts/benchmark")?;
    let (source, constants) =
        (include_str!("../peers/onednn.c"), [("ROWS", m), ("DEPTH", k), ("COLUMNS", n)]);
    Peer::compile(source, &constants, Some(library.as_ref()), [(m + n) * k, m * n]).map(Some)
}

pub fn run() -> Outcome {
    println!(
        "| size | candidate | emulator GFLOP/s | OpenBLAS | ratio | oneDNN | ratio | on the card |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let (session, blas) = (Session::open()?, OpenBlas::load()?);
    for lengths @ [m, k, n] in
        [[512; 3], [1024; 3], [2048; 3], [1500, 3000, 1100], [900, 1777, 2500]]
    {
        if !wanted(&format!("{m} x {k} x {n}")) {
            continue;
        }
        let (a, b) = (Aligned::new(&numbers(m * k, 1)), Aligned::new(&numbers(k * n, 2)));
        let ours = product(&session, lengths, [&a, &b], chosen)?;
        let mut theirs = Aligned::zeros(m * n);
        let mut peer = || blas.sgemm.call(lengths, &a, &b, false, &mut theirs);
        let (onednn, both) = (onednn(lengths)?, Aligned::new(&[&a[..], &b[..]].concat()));
        let mut pairs = Aligned::zeros(m * n);
        let mut in_bf16 = || onednn.iter().for_each(|peer| peer.call(&both, &mut pairs));
        let calls = (4_000_000_000 / (m * k * n)).clamp(1, 20);
        let times = race(5, calls, [&mut || ours.call(), &mut peer, &mut in_bf16]);
        agree(&ours, &theirs)?;
        let [rate, peer, in_bf16] = times.map(|seconds| 2.0 * (m * k * n) as f64 / seconds / 1e9);
        let mut beside_onednn = "|".to_owned();
        if onednn.is_some() {
            let halves = pairs.iter().flat_map(|it| [it.to_bits() << 16, it.to_bits() & !0xFFFF]);
            agree(&ours, &Vec::from_iter(halves.take(m * n).map(f32::from_bits)))?;
            beside_onednn = format!("{in_bf16:.0} | {:.2}", rate / in_bf16);
        }
        let (ratio, Loaded { candidate: name, elapsed, .. }) = (rate / peer, ours);
        println!(
            "| {m} x {k} x {n} | {name} | {rate:.0} | {peer:.0} | {ratio:.2} | {beside_onednn} | {elapsed} |"
        );
    }
    Ok(())
}
