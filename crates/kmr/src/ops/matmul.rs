//! `kmr matmul`.

use komorebi::{Format, Layout, ops::Matmul};

use super::{
    Operand, addend,
    runner::{Precision, Runner},
};
use crate::{
    Failure, Outcome, Result,
    cli::{self, ProductFormat},
    files::Array,
};

/// An operand's axes: those of its batch, its outer one unless it is a vector, and K.
fn axes(shape: &[usize], k_is_last: bool) -> Option<(&[usize], Option<usize>, usize)> {
    match *shape {
        [] => None,
        [k] => Some((&[], None, k)),
        [ref batch @ .., outer, k] if k_is_last => Some((batch, Some(outer), k)),
        [ref batch @ .., k, outer] => Some((batch, Some(outer), k)),
    }
}

/// The shape of an operand on the device, where it is a matrix or one batch of them.
fn stored(batch: &[usize], outer: usize, k: usize, k_is_last: bool) -> Vec<usize> {
    let count = (!batch.is_empty()).then(|| batch.iter().product());
    count.into_iter().chain(if k_is_last { [outer, k] } else { [k, outer] }).collect()
}

fn single(flag: &str, value: f64) -> Result<f32> {
    let refusal = || Failure::usage(format!("{flag} is {value:e}, which does not fit in an f32"));
    Some(value as f32).filter(|value| value.is_finite()).ok_or_else(refusal)
}

pub fn matmul(given: &cli::Matmul, outcome: &mut Outcome) -> Result<()> {
    let (a, b) = (Operand::read(&given.a)?, Operand::read(&given.b)?);
    let (Some((a_batch, rows, k)), Some((b_batch, columns, inner))) =
        (axes(a.shape(), !given.transpose_a), axes(b.shape(), given.transpose_b))
    else {
        return Err(a.mismatch(&b, "each needs at least one axis"));
    };
    if k != inner {
        return Err(a.mismatch(&b, &format!("A's {k} columns must match B's {inner} rows")));
    }
    let batch = match (a_batch, b_batch) {
        (batch, []) | ([], batch) => batch,
        _ if a_batch == b_batch => a_batch,
        _ => return Err(a.mismatch(&b, "their batches must be the same, or one a single matrix")),
    };
    // As in numpy, a vector is a row on the left and a column on the right, and leaves no axis.
    let shape: Vec<_> = batch.iter().copied().chain(rows).chain(columns).collect();
    let (m, n) = (rows.unwrap_or(1), columns.unwrap_or(1));
    let a_shape = stored(a_batch, m, k, !given.transpose_a);
    let b_shape = stored(b_batch, n, k, given.transpose_b);
    let c_shape = stored(batch, m, n, true);
    let old = addend(&given.scaling, &shape)?.map(|c| c.reshape(&c_shape)).transpose()?;

    let format = given.product.format.unwrap_or(ProductFormat::Plain(Format::Bf16));
    let mut builder = Matmul::builder(m, k, n)
        .format(format.stored())
        .fidelity(given.product.fidelity.unwrap_or_default())
        .alpha(single("--alpha", given.scaling.alpha)?)
        .beta(single("--beta", given.scaling.beta)?)
        .transpose_a(given.transpose_a)
        .transpose_b(given.transpose_b);
    if let [count, _, _] = c_shape[..] {
        builder = builder.batches(count);
    }
    let mut runner = Runner::open("matmul", &given.op, Some(&given.output), outcome)?;
    let plans = runner.plans(|session, cores| {
        cores.into_iter().fold(builder.clone(), |builder, cores| builder.cores(cores)).plan(session)
    })?;
    let upload = |operand: Operand<'_>, shape| {
        operand.array.dense()?.reshape(shape)?.upload(
            &runner.session,
            format.stored(),
            Layout::Tile,
        )
    };
    let (a, b) = (upload(a, &a_shape)?, upload(b, &b_shape)?);
    let output = || {
        let c = plans[0].output()?;
        old.iter().try_for_each(|old| old.write_to(&c)).map(|()| c)
    };
    let c = runner.run_all(&plans, Precision::new(format), old.is_some(), output, |plan, c| {
        plan.command(&a, &b, c)
    })?;
    runner.save(Array::of(&c)?, &shape)
}
