//! B and C on the device: views of row-major tensors, or panels.

use std::ops::Range;

use ndarray::{Array2, ArrayView2};

use super::problem::{Problem, STRIP_BYTES};
use crate::{
    Element, Error, Layout, Result, Tensor,
    ops::output::Output,
    values::tensor::{Packing, host_zeros, ranges_meet},
};

/// Some rows and columns of a tensor in [`Layout::Row`], as B or C of an
/// [`Operator`](super::Operator). The tensor's row length is the view's leading dimension.
///
/// ```
/// use komorebi::{Session, ndarray::{Array2, array}, ops::{Operator, View}};
///
/// let difference = Operator::builder(&array![[-1.0_f32, 1.0]], 3).plan(&Session::open()?)?;
/// let both = difference.upload(&array![[1.0, 2.0, 3.0], [1.5, 4.0, 9.0], [0.0, 0.0, 0.0]])?;
/// difference.run_into(View::of(&both).rows(0..2), View::of(&both).rows(2..3))?;
/// let c: Array2<f32> = both.read_rows(2..3)?;
/// assert_eq!(c, array![[0.5, 2.0, 6.0]]);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct View {
    tensor: Tensor,
    rows: Option<Range<usize>>,
    columns: Option<Range<usize>>,
}

impl From<&Tensor> for View {
    fn from(tensor: &Tensor) -> Self {
        Self::of(tensor)
    }
}

impl View {
    /// The whole tensor.
    pub fn of(tensor: &Tensor) -> Self {
        Self { tensor: tensor.clone(), rows: None, columns: None }
    }

    /// Takes these rows of the tensor.
    pub fn rows(self, rows: Range<usize>) -> Self {
        Self { rows: Some(rows), ..self }
    }

    /// Takes these columns. The first must be a multiple of 64 bytes into the row, as the NoC
    /// demands: of 16 for f32, and of 8 for f64.
    pub fn columns(self, columns: Range<usize>) -> Self {
        Self { columns: Some(columns), ..self }
    }
}

/// A view that has been checked.
pub(super) struct Placed {
    pub tensor: Tensor,
    rows: Range<usize>,
    columns: Range<usize>,
    /// The shape of the matrix that it holds.
    pub shape: [usize; 2],
}

impl Placed {
    pub fn overlaps(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.columns, &other.columns);
        ours.start.max(theirs.start) < ours.end.min(theirs.end)
            && self.tensor.overlaps(&other.tensor)
            && ranges_meet(self.stored_rows(), other.stored_rows())
    }

    /// Its rows, as pages of the whole allocation.
    fn stored_rows(&self) -> impl Iterator<Item = Range<u32>> {
        self.tensor.access(true, false).pages.runs_of(self.rows.start as u32..self.rows.end as u32)
    }

    pub fn is_whole_tensor(&self) -> bool {
        self.tensor.shape() == [self.rows.len(), self.columns.len()]
    }

    /// Its first row in the tensor, and its first byte in that row.
    pub fn corner(&self, element_bytes: usize) -> [u32; 2] {
        [self.rows.start, self.columns.start * element_bytes].map(|start| start as u32)
    }
}

impl Problem {
    pub(super) fn place(&self, name: &str, view: View) -> Result<Placed> {
        let View { tensor, rows, columns } = view;
        let refuse = |why: String| Err(Error::shape(format!("{name} is {tensor:?}; {why}")));
        let (&[height, width], true) =
            (tensor.shape(), (tensor.format(), tensor.layout()) == (self.format, Layout::Row))
        else {
            return refuse(format!("it must be a matrix of {} in `Layout::Row`", self.format));
        };
        if self.panels && (rows.is_some() || columns.is_some() || width % self.panel() != 0) {
            return refuse(
                "this plan takes whole tensors of panels, as `upload` makes them".into(),
            );
        }
        let (rows, columns) = (rows.unwrap_or(0..height), columns.unwrap_or(0..width));
        let within = |range: &Range<usize>, end| range.start <= range.end && range.end <= end;
        if !within(&rows, height) || !within(&columns, width) {
            return refuse(format!("it has no rows {rows:?} and columns {columns:?}"));
        }
        let strip = STRIP_BYTES / self.element_bytes();
        if columns.start % strip != 0 {
            let first = columns.start;
            return refuse(format!(
                "a view starts at a multiple of {strip} columns, not at {first}"
            ));
        }
        let shape = match (tensor.packing(), self.panels) {
            (None | Some(Packing::Rows), false) => [rows.len(), columns.len()],
            (Some(Packing::Panels(shape)), true) => shape,
            (Some(other), panels) => {
                let own = if panels { "panels" } else { "rows" };
                return refuse(format!(
                    "it holds {other}, and this plan takes {own}; make it with this plan's \
                     `upload` or `output`"
                ));
            }
            (None, true) if self.could_be_in_rows([height, width]) => {
                return refuse(
                    "that is the shape of a matrix in rows, and this plan takes panels; make it \
                     with `upload` or `output`"
                        .into(),
                );
            }
            // Panels that a user has packed do not say how many of their columns are padding.
            (None, true) if height == self.n.div_ceil(self.panel()) => {
                [width / self.panel(), self.n]
            }
            (None, true) => [width / self.panel(), height * self.panel()],
        };
        // As a tensor of their own, the rows conflict with no command on the others. Panels, and some
        // slices of slices, have no such view.
        let (tensor, rows) = tensor
            .slice(0, rows.clone())
            .map_or((tensor, rows.clone()), |own| (own, 0..rows.len()));
        Ok(Placed { tensor, rows, columns, shape })
    }

    /// Whether a tensor of this shape could be B or C in either rows or panels. One row in one
    /// panel is the same in both.
    fn could_be_in_rows(&self, shape @ [height, _]: [usize; 2]) -> bool {
        self.a.shape().contains(&height) && shape != [1, self.panel()] && !shape.contains(&0)
    }

    /// How a matrix of this shape is packed in the plan's layout.
    pub(super) fn packing(&self, shape: [usize; 2]) -> Packing {
        if self.panels { Packing::Panels(shape) } else { Packing::Rows }
    }

    /// The C for a B of `n` columns.
    pub(super) fn output_for(&self, n: usize) -> Output {
        let (matrix, format) = ([self.a.rows.len(), n], self.format);
        let (shape, packing) = (self.stored(matrix).into(), Some(self.packing(matrix)));
        Output { shape, format, layout: Layout::Row, packing }
    }

    /// Calls `visit` with each strip's columns, its panel, and where in that it starts.
    fn for_strips(&self, [rows, n]: [usize; 2], mut visit: impl FnMut(Range<usize>, usize, usize)) {
        let strip = STRIP_BYTES / self.element_bytes();
        for first in (0..n).step_by(strip) {
            visit(first..n.min(first + strip), first / self.panel(), first % self.panel() * rows);
        }
    }

    /// A matrix as panels, padded with zeros.
    pub(super) fn to_panels<T: Element>(&self, matrix: ArrayView2<'_, T>) -> Result<Array2<T>> {
        let (shape, strip) = (matrix.dim().into(), STRIP_BYTES / self.element_bytes());
        let [count, length] = self.stored(shape);
        let mut panels = host_zeros::<T>(count.saturating_mul(length))?;
        let matrix = matrix.as_standard_layout();
        let values = matrix.as_slice().expect("its layout is standard");
        self.for_strips(shape, |columns, panel, start| {
            for row in 0..shape[0] {
                panels[panel * length + start + row * strip..][..columns.len()]
                    .copy_from_slice(&values[row * shape[1]..][columns.clone()]);
            }
        });
        Ok(Array2::from_shape_vec((count, length), panels).expect("it has that many values"))
    }

    pub(super) fn to_matrix<T: Element>(&self, panels: &Array2<T>, shape: [usize; 2]) -> Array2<T> {
        let strip = STRIP_BYTES / self.element_bytes();
        let mut values = bytemuck::zeroed_vec::<T>(shape[0] * shape[1]);
        self.for_strips(shape, |columns, panel, start| {
            let from = &panels.row(panel).to_slice().expect("a row is contiguous")[start..];
            for row in 0..shape[0] {
                values[row * shape[1]..][columns.clone()]
                    .copy_from_slice(&from[row * strip..][..columns.len()]);
            }
        });
        Array2::from_shape_vec(shape, values).expect("it has that many values")
    }
}
