//! Operands for the tuner, whose product is cheap to know.
//!
//! The rows of A and the columns of B repeat with periods that share no factor with a tile, so C is
//! a small table repeated, and a tile in the wrong place still shows. The elements are small whole
//! numbers, which every format and fidelity multiplies exactly.

use ndarray::{Array2, Array3, Axis};

use super::problem::Problem;
use crate::{
    Tensor,
    ops::{formats::roundoff, plan::Reference, samples::small_integer},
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

/// What a product must leave in `output`. `inputs` hold what [`operands`] gave, and a bias holds a
/// row of [`addend`].
pub fn new(problem: &Problem, inputs: Vec<Tensor>, output: Tensor) -> Reference {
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
    let initial =
        (beta != 0.0 && !problem.bias).then(|| of_c(&|batch, i, j| addend(problem, batch + i, j)));
    let largest = table.fold(0.0, |most: f64, value| most.max(value.abs()));
    let largest = alpha.abs() * largest + 3.0 * beta.abs();
    let tolerance = largest * (roundoff(problem.output) + 1e-6);
    Reference { inputs, output, initial, expected, tolerance }
}
