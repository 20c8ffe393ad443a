//! A contraction and a Helmholtz operator as [`Plan`]s, with the operands on which the tuner checks
//! them.

use std::array;

use ndarray::{Array4, ArrayD, ArrayView2, Axis};

use super::{
    helmholtz::{Factors, Helmholtz, PAIRS},
    plan::Contraction,
    problem::{ContractionLaunch, Problem},
};
use crate::{
    Result, Session, Tensor,
    ops::{Plan, Trial, formats, plan::Reference, samples, skeleton::plan_methods},
};

/// The period of the test elements. It is prime, so that no misplaced item matches.
const PERIOD: usize = 13;

fn contract(d: ArrayView2<'_, f64>, u: &Array4<f64>, axis: usize) -> Array4<f64> {
    let mut v = Array4::zeros(u.dim());
    for (mut to, line) in v.lanes_mut(Axis(3 - axis)).into_iter().zip(u.lanes(Axis(3 - axis))) {
        to.assign(&d.dot(&line));
    }
    v
}

/// The most that a matrix multiplies the largest magnitude of a line by.
fn gain(d: ArrayView2<'_, f64>) -> f64 {
    d.rows().into_iter().map(|row| row.abs().sum()).fold(0.0, f64::max)
}

impl Problem {
    /// One period of each of some fields.
    fn samples<const N: usize>(&self) -> [Array4<f64>; N] {
        let (lx, mut points) = (self.lx(), 0..);
        let mut sample = || samples::fraction(points.next().unwrap_or(0));
        array::from_fn(|_| Array4::from_shape_simple_fn([PERIOD, lx, lx, lx], &mut sample))
    }

    fn repeated(&self, period: &Array4<f64>) -> Array4<f64> {
        let all = Vec::from_iter((0..self.space.layout.elements).map(|element| element % PERIOD));
        period.select(Axis(0), &all)
    }

    fn packed(&self, period: &Array4<f64>) -> Result<ArrayD<f64>> {
        Ok(self.space.layout.pack(self.repeated(period).view())?.into_dyn())
    }

    fn upload(&self, session: &Session, period: &Array4<f64>) -> Result<Tensor> {
        self.space.upload(session, "a sample", self.repeated(period).view())
    }

    /// Twice a kernel's own bound for so many roundings, since the reference rounds too.
    fn tolerance(&self, roundings: usize, weight: f64) -> f64 {
        2.0 * roundings as f64 * formats::roundoff(self.space.format) * weight
    }
}

/// It is tuned along j.
impl Plan for Contraction {
    type Launch = ContractionLaunch;
    type Reference = Reference;

    plan_methods!();

    fn reference(&self) -> Result<Reference> {
        let (output, op) = (self.output()?, &self.planned.op);
        let ([u, before], d) = (op.samples(), op.d.view());
        let (mut v, mut weight, mut initial) = (contract(d, &u, 1), gain(d), None);
        if op.accumulates() {
            (v, weight, initial) = (v + &before, weight + 1.0, Some(op.packed(&before)?));
        }
        let (inputs, expected) = (vec![op.upload(self.session(), &u)?], op.packed(&v)?);
        let tolerance = op.tolerance(op.lx() + 2, weight);
        Ok(Reference { inputs, output, initial, expected, tolerance })
    }

    fn trial<'a>(&self, reference: &'a Reference) -> Result<Trial<'a>> {
        Ok(reference.trial(self.command(&reference.inputs[0], 1, &reference.output)?))
    }
}

/// It is tuned without a mass.
impl Plan for Helmholtz {
    type Launch = ContractionLaunch;
    type Reference = Reference;

    plan_methods!();

    fn reference(&self) -> Result<Reference> {
        let (output, op) = (self.output()?, &self.planned.op);
        let (fields, d) = (op.samples::<7>(), op.d.view());
        let mut w = Array4::zeros(fields[0].dim());
        for (g, [a, b]) in fields[1..].iter().zip(PAIRS) {
            for [a, b] in [[a, b], [b, a]].into_iter().take(if a == b { 1 } else { 2 }) {
                w += &contract(d.t(), &(contract(d, &fields[0], b) * g), a);
            }
        }
        let inputs =
            fields.iter().map(|it| op.upload(self.session(), it)).collect::<Result<_>>()?;
        let tolerance = op.tolerance(4 * op.lx() + 6, 9.0 * gain(d) * gain(d.t()));
        Ok(Reference { inputs, output, initial: None, expected: op.packed(&w)?, tolerance })
    }

    fn trial<'a>(&self, reference: &'a Reference) -> Result<Trial<'a>> {
        let g = array::from_fn(|factor| reference.inputs[1 + factor].clone());
        let command =
            self.command(&reference.inputs[0], &Factors { g, mass: None }, &reference.output);
        Ok(reference.trial(command?))
    }
}
