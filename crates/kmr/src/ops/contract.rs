//! `kmr contract`.

use komorebi::{Format, ops::Contraction};

use super::{Operand, precision, runner::Runner};
use crate::{
    Outcome, Result, cli,
    files::{Array, floats, ranked},
};

/// How many elements a field has, if it suits the matrix.
pub(super) fn elements(d: &Operand<'_>, u: &Operand<'_>) -> Result<usize> {
    match (d.shape(), u.shape()) {
        (&[lx, same], &[elements, ref sides @ ..]) if lx == same && sides == [lx; 3] => {
            Ok(elements)
        }
        _ => Err(d.mismatch(u, "D must be [LX, LX], and U [elements, LX, LX, LX]")),
    }
}

pub fn contract(given: &cli::Contract, outcome: &mut Outcome) -> Result<()> {
    let [d, u] = Operand::read_both([&given.d, &given.u])?;
    let elements = elements(&d, &u)?;
    let format = precision(given.format, [&u]);

    let mut runner = Runner::open("contract", &given.op, Some(&given.output), outcome)?;
    let builder = Contraction::builder(ranked(&d.array.dense()?.to_f64()), elements).format(format);
    let plans =
        runner.plans(builder, |it, cores| it.cores(cores), |it, session| it.plan(session))?;
    let plan = &plans[0];
    let u = u.dense()?;
    let packed = u.named(floats!(&u.array, u => plan.upload(u)))?;
    let command = |plan: &Contraction, v: &_| plan.command(&packed, given.axis.into(), v);
    let v = runner.run_all(&plans, format, false, || Ok(plan.output()?), command)?;
    let v = match format {
        Format::F64 => Array::F64(plan.download(&v)?.into_dyn()),
        _ => Array::F32(plan.download(&v)?.into_dyn()),
    };
    runner.save(v, u.array.shape())
}
