//! Operands and references for the ops that compute in f32 and f64.

use komorebi::{
    Format,
    ndarray::{Array, Dimension, ShapeBuilder},
};

/// The most that one operation in a format is off, relative to its result.
pub fn roundoff(format: Format) -> f64 {
    0.5_f64.powi(if format == Format::F32 { 24 } else { 53 })
}

/// Numbers from -1 to 1 that use every bit of a format.
pub fn numbers<D: Dimension>(
    random: &mut test_support::Random,
    shape: impl ShapeBuilder<Dim = D>,
    format: Format,
) -> Array<f64, D> {
    let round = |value: f64| if format == Format::F32 { f64::from(value as f32) } else { value };
    Array::from_shape_simple_fn(shape, || round(random.real()))
}

/// A sum of products to twice the precision of an f64, and the sum of their magnitudes.
pub fn dot(pairs: impl Iterator<Item = (f64, f64)>) -> (f64, f64) {
    let (mut sum, mut lost, mut weight) = (0.0, 0.0, 0.0);
    for (a, b) in pairs {
        let product = a * b;
        let next: f64 = sum + product;
        let taken = next - sum;
        lost += a.mul_add(b, -product) + (sum - (next - taken)) + (product - taken);
        (sum, weight) = (next, weight + product.abs());
    }
    (sum + lost, weight)
}
