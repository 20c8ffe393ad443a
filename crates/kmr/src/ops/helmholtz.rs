//! `kmr helmholtz`.

use komorebi::{Format, ops::Helmholtz};

use super::{Operand, contract::elements, precision, runner::Runner};
use crate::{
    Outcome, Result, cli,
    files::{Array, floats, ranked},
};

pub fn helmholtz(given: &cli::Helmholtz, outcome: &mut Outcome) -> Result<()> {
    let (d, [u, g]) = (Operand::read(&given.d)?, Operand::read_both([&given.u, &given.g])?);
    let mass = given.mass.as_deref().map(Operand::read).transpose()?;
    let (elements, shape) = (elements(&d, &u)?, u.shape().to_vec());
    if g.shape() != [&[6], &*shape].concat() {
        return Err(u.mismatch(&g, "G must be six fields like U: [6, elements, LX, LX, LX]"));
    } else if let Some(mass) = mass.as_ref().filter(|mass| mass.shape() != shape) {
        return Err(u.mismatch(mass, "the mass must have the shape of U"));
    }
    let format = precision(given.format, [&u, &g].into_iter().chain(&mass));

    let mut runner = Runner::open("helmholtz", &given.op, Some(&given.output), outcome)?;
    let builder = Helmholtz::builder(ranked(&d.array.dense()?.to_f64()), elements).format(format);
    let plans =
        runner.plans(builder, |it, cores| it.cores(cores), |it, session| it.plan(session))?;
    let plan = &plans[0];
    let upload = |field: Operand<'_>| {
        let field = field.dense()?;
        field.named(floats!(&field.array, values => plan.upload(values)))
    };
    let (u, g) = (upload(u)?, g.dense()?);
    let mut factors = g.named(floats!(&g.array, g => plan.upload_factors(g)))?;
    drop(g);
    factors.mass = mass.map(upload).transpose()?;
    let command = |plan: &Helmholtz, w: &_| plan.command(&u, &factors, w);
    let w = runner.run_all(&plans, format, false, || Ok(plan.output()?), command)?;
    let w = match format {
        Format::F64 => Array::F64(plan.download(&w)?.into_dyn()),
        _ => Array::F32(plan.download(&w)?.into_dyn()),
    };
    runner.save(w, &shape)
}
