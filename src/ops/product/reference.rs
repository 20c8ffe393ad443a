//! Operands for the tuner, whose product is cheap to know.
//!
//! The rows of A and the columns of B repeat with periods that share no factor with a tile, so C is
//! a small table repeated, and a tile in the wrong place still shows. The elements are small whole
//! numbers, which every format and fidelity multiplies exactly.

use ndarray::{Array2, Array3, ArrayD, Axis};

use super::problem::Problem;
use crate::{
    Command, Tensor,
    ops::{Trial, formats::roundoff, samples::small_integer},
};

const ROW_PERIOD: usize = 37;
const COLUMN_PERIOD: usize = 41;

/// A as `[batches, m, k]`, and B as `[k, n]`.
pub fn operands(problem: &Problem) -> (Array3<i8>, Array2<i8>) {
    let (a, b) = periods(problem);
    let shape = (problem.count(), problem.m, problem.k);
    let a = Array3::from_shape_fn(shape, |(batch, i, k)| a[[(batch + i) % ROW_PERIOD, k]]);
    (a, Array2::from_shape_fn((problem.k, problem.n), |(k, j)| b[[j % COLUMN_PERIOD, k]]))
}

fn periods(problem: &Problem) -> (Array2<i8>, Array2<i8>) {
    let lines =
        |count, seed| Array2::from_shape_fn((count, problem.k), |(i, k)| small_integer(i, k, seed));
    (lines(ROW_PERIOD, 1), lines(COLUMN_PERIOD, 2))
}

/// What beta multiplies.
pub fn addend(problem: &Problem, row: usize, column: usize) -> f64 {
    small_integer(if problem.bias { 0 } else { row }, column, 3).into()
}

/// Operands on the device, and what a product must make of them.
#[derive(Debug)]
pub struct Reference {
    pub(super) a: Tensor,
    pub(super) b: Tensor,
    pub(super) c: Tensor,
    pub(super) bias: Option<Tensor>,
    initial: Option<ArrayD<f64>>,
    expected: ArrayD<f64>,
    tolerance: f64,
}

impl Reference {
    /// `a` and `b` hold what [`operands`] gave, and `bias` a row of [`addend`].
    pub(super) fn new(problem: &Problem, [a, b, c]: [Tensor; 3], bias: Option<Tensor>) -> Self {
        let (rows, columns) = periods(problem);
        let table = rows.mapv(f64::from).dot(&columns.mapv(f64::from).t());
        let of_c = |element: &dyn Fn(usize, usize, usize) -> f64| {
            let shape = (problem.count(), problem.m, problem.n);
            let all = Array3::from_shape_fn(shape, |(batch, i, j)| element(batch, i, j)).into_dyn();
            if problem.batches.is_some() { all } else { all.remove_axis(Axis(0)) }
        };
        let (alpha, beta) = (problem.alpha, problem.beta);
        let expected = of_c(&|batch, i, j| {
            let product = table[[(batch + i) % ROW_PERIOD, j % COLUMN_PERIOD]];
            alpha * product + beta * addend(problem, batch + i, j)
        });
        let initial = (beta != 0.0 && !problem.bias)
            .then(|| of_c(&|batch, i, j| addend(problem, batch + i, j)));
        let largest = table.fold(0.0, |most: f64, value| most.max(value.abs()));
        let largest = alpha.abs() * largest + 3.0 * beta.abs();
        let tolerance = largest * (roundoff(problem.output) + 1e-6);
        Self { a, b, c, bias, initial, expected, tolerance }
    }

    pub(super) fn trial(&self, command: Command) -> Trial<'_> {
        let trial = Trial::new(command, &self.c, self.expected.view(), self.tolerance);
        match &self.initial {
            Some(initial) => trial.starting_from(initial.view()),
            None => trial,
        }
    }
}
