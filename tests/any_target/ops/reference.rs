//! Random operands, and the f64 product with the error bound that `docs/ops/matmul.md` states.

use komorebi::{
    Fidelity, Format, Grid, Layout, Session, Tensor,
    ndarray::{Array2, ArrayD, ArrayView2, Axis, Slice, s},
};
use test_support::{Random, any_target};

pub const FORMATS: [Format; 4] = [Format::Bf16, Format::F32, Format::Bfp8, Format::Bfp4];

pub fn session() -> Session {
    any_target().grid(Grid::new(4, 3)).threads(1).open().unwrap()
}

pub fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[random.below(choices.len())]
}

pub fn numbers(random: &mut Random, shape: &[usize]) -> ArrayD<f64> {
    ArrayD::from_shape_simple_fn(shape, || random.real())
}

/// Numbers from -3 to 3, whose products and sums are exact in f32.
pub fn integers(random: &mut Random, shape: [usize; 2]) -> Array2<f32> {
    Array2::from_shape_simple_fn(shape, || random.below(7) as f32 - 3.0)
}

/// A tensor whose padding is NaN, or in block float a finite number.
pub fn with_bad_padding(
    session: &Session,
    values: &ArrayD<f64>,
    format: Format,
    layout: Layout,
) -> Tensor {
    let height = if let Layout::ShortTile(rows) = layout { rows as usize } else { 32 };
    let mut shape = values.shape().to_vec();
    for (length, tile) in shape.iter_mut().rev().zip([32, height]) {
        *length = length.next_multiple_of(tile);
    }
    let poison = if format.element_bytes().is_some() { f64::NAN } else { -1.5 };
    let mut padded = ArrayD::from_elem(shape, poison);
    let real = padded.slice_each_axis_mut(|axis| Slice::from(..values.len_of(axis.axis)));
    values.assign_to(real);
    let padded = session.tensor_in(&padded, format, layout).unwrap();
    let tensor = session.zeros_in(values.shape(), format, layout).unwrap();
    tensor.write_pages(0, &padded.read_pages(0..padded.pages()).unwrap()).unwrap();
    tensor
}

/// One matrix of a tensor as the device has it. A tensor of two axes serves every batch.
pub fn matrix(values: &ArrayD<f64>, batch: usize, transposed: bool) -> ArrayView2<'_, f64> {
    let one = if values.ndim() == 3 { values.index_axis(Axis(0), batch) } else { values.view() };
    let one: ArrayView2<'_, f64> = one.into_dimensionality().unwrap();
    if transposed { one.reversed_axes() } else { one }
}

/// The most that a product loses, as a share of itself.
pub fn product_error(fidelity: Fidelity, formats: [Format; 2]) -> f64 {
    let power = |exponent| 2_f64.powi(exponent);
    match fidelity {
        Fidelity::LoFi => power(-4) + power(-6),
        Fidelity::HiFi2 => power(-6) + power(-9),
        Fidelity::HiFi3 => power(-8),
        _ if formats.contains(&Format::F32) => power(-9) + power(-10),
        _ => 0.0,
    }
}

/// The most that packing loses, as a share of the element, or in block float of the largest of 16.
pub fn output_error(format: Format) -> f64 {
    match format {
        Format::Bf16 => 2_f64.powi(-8),
        Format::Bfp8 => 2_f64.powi(-6),
        Format::Bfp4 => 2_f64.powi(-2),
        _ => 0.0,
    }
}

/// alpha A B + the addend, and how far off each element may be.
pub struct Expected {
    values: Array2<f64>,
    bounds: Array2<f64>,
}

impl Expected {
    pub fn product(
        (alpha, a, b): (f64, ArrayView2<'_, f64>, ArrayView2<'_, f64>),
        addend: &Array2<f64>,
        product_error: f64,
        output: Format,
    ) -> Self {
        let (sums, size) = (a.ncols() as f64 + 20.0, a.abs().dot(&b.abs()) * alpha.abs());
        let bounds =
            size * (product_error + sums * 2_f64.powi(-24)) + addend.abs() * 2_f64.powi(-22);
        Self::packed(a.dot(&b) * alpha + addend, bounds, output)
    }

    /// Adds the packer's share to the bounds of sums in f32.
    pub fn packed(values: Array2<f64>, mut bounds: Array2<f64>, output: Format) -> Self {
        let most = values.abs() + &bounds;
        let shared = if output.element_bytes().is_some() { 1 } else { 16 };
        for ((row, column), bound) in bounds.indexed_iter_mut() {
            let first = column / shared * shared;
            let largest = match shared {
                1 => most[[row, column]],
                _ => most
                    .slice(s![row, first..most.ncols().min(first + shared)])
                    .fold(0.0, |a, &b| b.max(a)),
            };
            *bound += output_error(output) * largest;
        }
        Self { values, bounds }
    }

    /// Describes the first element that is out of bounds.
    pub fn mistake(&self, found: ArrayView2<'_, f64>) -> Option<String> {
        assert_eq!(found.dim(), self.values.dim());
        let right = |at, found: f64| (found - self.values[at]).abs() <= self.bounds[at];
        let (at, found) = found.indexed_iter().find(|&(at, &found)| !right(at, found))?;
        Some(format!("{at:?} is {found}, not {} within {}", self.values[at], self.bounds[at]))
    }
}
