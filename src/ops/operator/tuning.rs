//! An operator as a [`Plan`].

use std::{sync::Arc, time::Duration};

use ndarray::Array2;

use super::{Operator, OperatorLaunch, Problem};
use crate::{
    Program, Result, Session, Tensor,
    ops::{Candidate, Plan, Trial, checks::check_candidate, streaming},
};

/// Made-up columns repeat after so many. It is prime, so that no misplaced item matches.
const PERIOD: usize = 61;

/// Made-up operands and the answer for them, as the device stores them.
#[derive(Debug)]
pub struct Reference {
    b: Tensor,
    c: Tensor,
    initial: Option<Array2<f64>>,
    expected: Array2<f64>,
    tolerance: f64,
}

impl Plan for Operator {
    type Launch = OperatorLaunch;
    type Reference = Reference;

    fn session(&self) -> &Session {
        &self.session
    }

    fn key(&self) -> String {
        let Problem { ref a, n, beta, format, panels, bakes_columns, .. } = *self.problem;
        let mut hasher = blake3::Hasher::new();
        hasher.update(&[panels.into(), bakes_columns.into()]);
        hasher.update(&a.table(beta, size_of::<f64>()));
        let ([m, k], hash) = (a.shape(), &hasher.finalize().to_hex()[..32]);
        format!("operator of {m} x {k} on {n} columns of {format}, {hash}")
    }

    fn candidates(&self) -> Vec<Candidate<OperatorLaunch>> {
        self.problem.candidates(&self.session)
    }

    fn candidate(&self) -> &Candidate<OperatorLaunch> {
        &self.candidate
    }

    fn with(&self, candidate: &Candidate<OperatorLaunch>) -> Result<Self> {
        check_candidate(&self.session, candidate, &self.problem.launches(&self.session))?;
        Self::new(&self.session, Arc::clone(&self.problem), candidate.clone(), None)
    }

    fn program(&self) -> &Program {
        &self.program
    }

    fn patience(&self) -> Duration {
        // A command may bring more columns than the plan expects, up to all that DRAM holds.
        let [m, k] = self.problem.a.shape();
        let columns = self.session.dram_bytes() as usize / self.problem.element_bytes / (m + k + 1);
        let n = if self.problem.bakes_columns { self.problem.n } else { columns };
        streaming::patience(n.saturating_mul(self.problem.a.terms() + m + k))
    }

    fn reference(&self) -> Result<Reference> {
        let problem = &*self.problem;
        let [m, k] = problem.a.shape();
        let sample = |row: usize, column: usize| streaming::sample(row * PERIOD + column);
        let b = Array2::from_shape_fn((k, PERIOD), |(row, column)| sample(row, column));
        let old = Array2::from_shape_fn((m, PERIOD), |(row, column)| sample(k + row, column));
        let new = Array2::from_shape_fn((m, PERIOD), |(row, column)| {
            let products = problem.a.rows[row].iter().map(|&(l, value)| value * b[[l, column]]);
            products.sum::<f64>() + problem.beta * old[[row, column]]
        });
        let bound = |terms: &Vec<(usize, f64)>| {
            let weight = terms.iter().map(|term| term.1.abs()).sum::<f64>() + problem.beta.abs();
            // Twice a kernel's own bound, since this reference rounds too.
            2.0 * (terms.len() + 3) as f64 * streaming::roundoff(problem.format) * weight
        };
        let tolerance = problem.a.rows.iter().map(bound).fold(0.0, f64::max);

        // The device says first whether it has room for matrices of this size.
        let c = self.output()?;
        let widen = |few: &Array2<f64>| {
            Array2::from_shape_fn((few.nrows(), problem.n), |(row, column)| {
                few[[row, column % PERIOD]]
            })
        };
        let stored = |few| {
            if problem.panels { problem.to_panels(widen(few).view()) } else { Ok(widen(few)) }
        };
        let initial = (problem.beta != 0.0).then(|| stored(&old)).transpose()?;
        let b = self.upload(&widen(&b))?;
        Ok(Reference { b, c, initial, expected: stored(&new)?, tolerance })
    }

    fn trial<'a>(&self, reference: &'a Reference) -> Result<Trial<'a>> {
        let Reference { b, c, initial, expected, tolerance } = reference;
        let trial = Trial::new(self.command(b, c)?, c, expected.view().into_dyn(), *tolerance);
        Ok(match initial {
            Some(initial) => trial.starting_from(initial.view().into_dyn()),
            None => trial,
        })
    }
}
