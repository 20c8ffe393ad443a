//! A contraction as a [`Plan`], with the operands on which the tuner checks it.

use ndarray::{Array4, Axis};

use super::{plan::Contraction, problem::ContractionLaunch};
use crate::{
    Result,
    ops::{Plan, Trial, formats, plan::Reference, samples, skeleton::plan_methods},
};

/// The period of the test elements. It is prime, so that no misplaced item matches.
const PERIOD: usize = 13;

/// It is tuned along j.
impl Plan for Contraction {
    type Launch = ContractionLaunch;
    type Reference = Reference;

    plan_methods!();

    fn reference(&self) -> Result<Reference> {
        let output = self.output()?;
        let (d, blocks) = (&self.planned.op.d, self.planned.op.blocks);
        let (lx, mut points) = (blocks.lx, 0..);
        let sample = || samples::fraction(points.next().unwrap_or(0));
        let u = Array4::from_shape_simple_fn([PERIOD, lx, lx, lx], sample);
        let along_j = Array4::from_shape_fn(u.dim(), |(e, k, j, i)| {
            (0..lx).map(|l| d[[j, l]] * u[[e, k, l, i]]).sum::<f64>()
        });
        let weight = d.rows().into_iter().map(|row| row.abs().sum()).fold(0.0, f64::max);
        // Twice a kernel's own bound, since this reference rounds too.
        let tolerance = 2.0 * (lx + 2) as f64 * formats::roundoff(self.planned.op.format) * weight;
        let all: Vec<_> = (0..blocks.elements).map(|element| element % PERIOD).collect();
        let expected = blocks.pack(along_j.select(Axis(0), &all).view())?.into_dyn();
        let inputs = vec![self.upload(&u.select(Axis(0), &all))?];
        Ok(Reference { inputs, output, initial: None, expected, tolerance })
    }

    fn trial<'a>(&self, reference: &'a Reference) -> Result<Trial<'a>> {
        Ok(reference.trial(self.command(&reference.inputs[0], 1, &reference.output)?))
    }
}
