//! `kmr gemv`.

use komorebi::{
    Format,
    ops::{Gemv, Weights},
};

use super::{
    Operand,
    runner::{Precision, Runner},
};
use crate::{
    Outcome, Result,
    cli::{self, ProductFormat},
    files::{Array, floats},
};

pub fn gemv(given: &cli::Gemv, outcome: &mut Outcome) -> Result<()> {
    let (w, x) = (Operand::read(&given.w)?, Operand::read(&given.x)?);
    let (tokens, shape) = match (w.shape(), x.shape()) {
        (&[n, k], &[same]) if k == same => (1, vec![n]),
        (&[n, k], &[tokens, same]) if k == same => (tokens, vec![tokens, n]),
        _ => return Err(w.mismatch(&x, "W must be [N, K], and X [M, K] or [K]")),
    };
    let bias = given.bias.as_deref().map(Operand::read).transpose()?;
    if let Some(bias) = bias.as_ref().filter(|bias| bias.shape() != &w.shape()[..1]) {
        return Err(w.mismatch(bias, "a bias is a vector with one number for each row of W"));
    }
    let x = x.array.dense()?.reshape(&[tokens, w.shape()[1]])?;

    let format = given.product.format.unwrap_or(ProductFormat::Plain(Format::Bf16));
    let mut runner = Runner::open("gemv", &given.op, Some(&given.output), outcome)?;
    let mut weights =
        floats!(&w.array.dense()?, w => Weights::pack(&runner.session, w, format.stored()))?;
    if let Some(bias) = bias {
        weights = floats!(&bias.array.dense()?, bias => weights.with_bias(bias))?;
    }
    let builder =
        Gemv::builder(&weights, tokens).fidelity(given.product.fidelity.unwrap_or_default());
    let plans = runner.plans(|session, cores| {
        cores.into_iter().fold(builder.clone(), |builder, cores| builder.cores(cores)).plan(session)
    })?;
    let x = floats!(&x, x => plans[0].input::<_, komorebi::ndarray::Ix2>(x))?;
    let output = || Ok(plans[0].output()?);
    let y = runner
        .run_all(&plans, Precision::new(format), false, output, |plan, y| plan.command(&x, y))?;
    runner.save(Array::of(&y)?, &shape)
}
