//! An operator as a [`Plan`], with the operands on which the tuner checks it.

use ndarray::Array2;

use super::{plan::Operator, problem::OperatorLaunch};
use crate::{
    Result,
    ops::{Plan, Trial, formats, plan::Reference, samples, skeleton::plan_methods},
};

/// The period of the test columns. It is prime, so that no misplaced item matches.
const PERIOD: usize = 61;

impl Plan for Operator {
    type Launch = OperatorLaunch;
    type Reference = Reference;

    plan_methods!();

    fn reference(&self) -> Result<Reference> {
        let problem = &*self.planned.op;
        let [m, k] = problem.a.shape();
        let sample = |row: usize, column: usize| samples::fraction(row * PERIOD + column);
        let b = Array2::from_shape_fn((k, PERIOD), |(row, column)| sample(row, column));
        let old = Array2::from_shape_fn((m, PERIOD), |(row, column)| sample(k + row, column));
        let new = Array2::from_shape_fn((m, PERIOD), |(row, column)| {
            let products = problem.a.rows[row].iter().map(|&(l, value)| value * b[[l, column]]);
            products.sum::<f64>() + problem.beta * old[[row, column]]
        });
        let bound = |terms: &Vec<(usize, f64)>| {
            let weight = terms.iter().map(|term| term.1.abs()).sum::<f64>() + problem.beta.abs();
            // Twice a kernel's own bound, since this reference rounds too.
            2.0 * (terms.len() + 3) as f64 * formats::roundoff(problem.format) * weight
        };
        let tolerance = problem.a.rows.iter().map(bound).fold(0.0, f64::max);

        // The device says first whether it has room for matrices of this size.
        let output = self.output()?;
        let widen = |few: &Array2<f64>| {
            Array2::from_shape_fn((few.nrows(), problem.n), |(row, column)| {
                few[[row, column % PERIOD]]
            })
        };
        let stored = |few| {
            if problem.panels { problem.to_panels(widen(few).view()) } else { Ok(widen(few)) }
        };
        let initial = if problem.beta != 0.0 { Some(stored(&old)?.into_dyn()) } else { None };
        let inputs = vec![self.upload(&widen(&b))?];
        Ok(Reference { inputs, output, initial, expected: stored(&new)?.into_dyn(), tolerance })
    }

    fn trial<'a>(&self, reference: &'a Reference) -> Result<Trial<'a>> {
        Ok(reference.trial(self.command(&reference.inputs[0], &reference.output)?))
    }
}
