//! This crate's matmul and gemv, tuned for the modelled card, beside the original's on a real one.

use komorebi::{
    Fidelity, Format, Session,
    ndarray::arr0,
    ops::{Aim, Gemv, Matmul, Plan, Tuner, Verdict, Weights},
};

use crate::Outcome;

/// How much longer than the original's a product may take.
const MAX_RATIO: f64 = 1.15;

/// M, K and N; the card's microseconds; and the least that its matrix units or its DRAM allow.
const PRODUCTS: [([usize; 3], f64, f64); 4] = [
    ([1024, 1024, 1024], 43.8, 13.0),
    ([4096, 4096, 4096], 655.0, 414.0),
    ([32, 4096, 4096], 93.0, 68.0),
    ([32, 8192, 8192], 312.0, 271.0),
];

/// The winner and its time. The tuner has checked its result.
fn tune(plan: &impl Plan) -> Outcome<(String, f64)> {
    let records = tempfile::tempdir()?;
    let tuning = Tuner::new().aim(Aim::Device).records(records.path()).tune(plan)?;
    let timed = tuning.outcomes.into_iter().filter_map(|outcome| match outcome.verdict {
        Verdict::Timed(time) => Some((format!("`{}` on {}", outcome.name, outcome.cores), time)),
        _ => None,
    });
    Ok(timed.min_by(|a, b| a.1.total_cmp(&b.1)).ok_or("no candidate was right")?)
}

/// Prints their table. True: all lie between their floor and their limit.
pub fn report(session: &Session) -> Outcome<bool> {
    println!("| Product, bf16 at HiFi2 | Candidate | Floor, us | Card, us | Model, us | Ratio |");
    println!("|---|---|---|---|---|---|");
    let mut within = true;
    for ([m, k, n], card, floor) in PRODUCTS {
        let (op, (winner, time)) = if m > 32 {
            let plan = Matmul::builder(m, k, n).fidelity(Fidelity::HiFi2).cores(session.cores());
            ("matmul", tune(&plan.plan(session)?)?)
        } else {
            let weight = arr0(0.5_f32);
            let weights = weight.broadcast((n, k)).ok_or("a number fills any shape")?;
            let weights = Weights::pack(session, weights, Format::Bf16)?;
            ("gemv", tune(&Gemv::builder(&weights, m).fidelity(Fidelity::HiFi2).plan(session)?)?)
        };
        let ratio = time / card;
        println!("| {op} {m} x {k} x {n} | {winner} | {floor} | {card} | {time:.1} | {ratio:.2} |");
        within &= time >= floor && ratio <= MAX_RATIO;
    }
    Ok(within)
}
