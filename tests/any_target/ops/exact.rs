//! Operands and references for the ops that compute in f32 and f64.

use komorebi::{
    Format, Tensor,
    ndarray::{Array, Array2, Dimension, ShapeBuilder},
};
use test_support::Random;

/// The most that one operation in a format is off, relative to its result.
pub fn roundoff(format: Format) -> f64 {
    0.5_f64.powi(if format == Format::F32 { 24 } else { 53 })
}

/// Numbers from -1 to 1 that use every bit of a format.
pub fn numbers<D: Dimension>(
    random: &mut Random,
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

/// Each LX from 1 to 12 in f64, and in f32 some, or with `KOMOREBI_TEST_FULL` all and LX = 16.
pub fn sizes() -> Vec<(usize, Format)> {
    let full = std::env::var_os("KOMOREBI_TEST_FULL").is_some();
    let narrow = (1..=12).chain([16]).filter(|lx| full || [3, 8, 11].contains(lx));
    (1..=12).map(|lx| (lx, Format::F64)).chain(narrow.map(|lx| (lx, Format::F32))).collect()
}

/// A number of elements that takes several rows of two blocks, and fills neither the last row nor,
/// if a block has several elements, the last block.
pub fn elements_past_a_row(random: &mut Random, lx: usize) -> usize {
    let in_block = (512 / lx.pow(3)).max(1);
    16 * in_block + 1 + random.below((in_block - 1).max(1))
}

/// Puts NaN in the padding of a field that has no zeros of its own.
pub fn spoil_padding(field: &Tensor) {
    let stored: Array2<f64> = field.read().unwrap();
    field.write(&stored.mapv(|value| if value == 0.0 { f64::NAN } else { value })).unwrap();
}
