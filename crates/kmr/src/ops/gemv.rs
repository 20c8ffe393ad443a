//! `kmr gemv`.

use komorebi::{
    ndarray::Ix2,
    ops::{Gemv, Weights},
};

use super::{
    Operand,
    matmul::{Product, SHORT, multiply},
    product::{Arithmetic, UNTIMED},
    runner::Runner,
};
use crate::{
    Outcome, Result, cli,
    files::{Array, floats},
};

pub fn gemv(given: &cli::Gemv, outcome: &mut Outcome) -> Result<()> {
    let [w, x] = Operand::read_both([&given.w, &given.x])?;
    let (tokens, shape) = match (w.shape(), x.shape()) {
        (&[n, k], &[same]) if k == same => (1, vec![n]),
        (&[n, k], &[tokens, same]) if k == same => (tokens, vec![tokens, n]),
        _ => return Err(w.mismatch(&x, "W must be [N, K], and X [M, K] or [K]")),
    };
    let bias = given.bias.as_deref().map(Operand::read).transpose()?;
    if let Some(bias) = bias.as_ref().filter(|bias| bias.shape() != &w.shape()[..1]) {
        return Err(w.mismatch(bias, "a bias is a vector with one number for each row of W"));
    }
    let kinds = Vec::from_iter([&w, &x].into_iter().chain(&bias).map(|it| it.array.kind()));
    let arithmetic = Arithmetic::choose(&given.product, &given.op, &kinds)?;

    let mut runner = Runner::open("gemv", &given.op, Some(&given.output), outcome)?;
    runner.untimed_note = Some(UNTIMED);
    if arithmetic.fidelity.is_none() && w.shape().iter().any(|&side| side <= SHORT) {
        // Packed weights are whole tiles, which would make a thin W up to 32 times as large.
        let (operands, beta) = ([x, w], if bias.is_some() { 1.0 } else { 0.0 });
        let (k_is_last, old) = ([true; 2], bias);
        let product = Product { operands, k_is_last, old, alpha: 1.0, beta, arithmetic, shape };
        return multiply(product, runner);
    }
    let x = x.dense()?.reshape(&[tokens, w.shape()[1]])?;
    let (w, bias) = (w.dense()?, bias.map(Operand::dense).transpose()?);
    let output = arithmetic.output([&w, &x].into_iter().chain(&bias));
    let mut weights =
        w.named(floats!(&w.array, w => Weights::pack(&runner.session, w, arithmetic.stored())))?;
    drop(w);
    if let Some(bias) = bias {
        weights = bias.named(floats!(&bias.array, bias => weights.with_bias(bias)))?;
    }
    let mut builder = Gemv::builder(&weights, tokens).output_format(output.format);
    if let Some(fidelity) = arithmetic.fidelity {
        builder = builder.fidelity(fidelity);
    }
    let plans =
        runner.plans(builder, |it, cores| it.cores(cores), |it, session| it.plan(session))?;
    let x = x.named(floats!(&x.array, x => plans[0].input::<_, Ix2>(x)))?;
    let (new_y, command) = (|| Ok(plans[0].output()?), |plan: &Gemv, y: &_| plan.command(&x, y));
    let y = runner.run_all(&plans, arithmetic.format, false, new_y, command)?;
    output.save(runner, &y, false, &shape)
}
