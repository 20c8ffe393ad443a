//! A view of host memory with any strides.

use crate::gather::Patch;
use crate::geometry::Window;
use crate::{Format, Geometry, GeometryError, Paging, Scalar};

/// A host array of any rank whose every element is known to lie within its bytes.
#[derive(Clone)]
pub struct Strided<'a> {
    bytes: &'a [u8],
    scalar: Scalar,
    offset: usize,
    shape: Vec<usize>,
    strides: Vec<isize>,
}

impl<'a> Strided<'a> {
    /// Views `bytes`, which need no alignment, as an array that starts at element `offset`.
    ///
    /// Strides count elements and may be negative or zero. It is `None` unless each axis has a
    /// stride and every element lies within `bytes`.
    pub fn new(
        bytes: &'a [u8],
        scalar: Scalar,
        offset: usize,
        shape: &[usize],
        strides: &[isize],
    ) -> Option<Self> {
        if shape.len() != strides.len() {
            return None;
        }
        if !shape.contains(&0) {
            let (mut lowest, mut highest) = (offset as i128, offset as i128);
            for (&length, &stride) in shape.iter().zip(strides) {
                let span = (length as i128 - 1) * stride as i128;
                let end = if span < 0 { &mut lowest } else { &mut highest };
                *end = end.saturating_add(span);
            }
            if lowest < 0 || highest >= (bytes.len() / scalar.bytes()) as i128 {
                return None;
            }
        }
        Some(Self { bytes, scalar, offset, shape: shape.to_vec(), strides: strides.to_vec() })
    }

    /// The memory that is viewed.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The type of the elements.
    pub fn scalar(&self) -> Scalar {
        self.scalar
    }

    /// Where the first element is, counted in elements.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The step along each axis, counted in elements.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The geometry of this array in the given format and pages.
    pub fn geometry(&self, format: Format, paging: Paging) -> Result<Geometry, GeometryError> {
        Geometry::of_shape(&self.shape, format, paging)
    }

    pub(crate) fn patch(&self, window: Window) -> Patch<'a> {
        let (leading, row_stride, column_stride) = match *self.strides {
            [] => (&[][..], 0, 0),
            [column] => (&[][..], 0, column),
            [ref leading @ .., row, column] => (leading, row, column),
        };
        let mut start = self.offset as isize
            + window.row as isize * row_stride
            + window.column as isize * column_stride;
        let mut batch = window.batch;
        for (&length, &stride) in self.shape.iter().zip(leading).rev() {
            start += (batch % length) as isize * stride;
            batch /= length;
        }
        Patch {
            bytes: self.bytes,
            element_bytes: self.scalar.bytes(),
            start: start as usize,
            row_stride,
            column_stride,
            rows: window.rows,
            columns: window.columns,
        }
    }
}
