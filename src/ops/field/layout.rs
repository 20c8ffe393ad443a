//! Where each point of each element is on the device.

use std::{iter, ops::Range};

use ndarray::{Array2, Array4, ArrayView4, Axis};

use crate::{
    Element, Result,
    values::tensor::{Packing, host_zeros},
};

/// A block has as many elements as fit in this many points, and at least one.
const BLOCK_POINTS: usize = 512;
/// Its size is a multiple of this, so that it starts at a multiple of 64 bytes.
const ALIGNMENT: usize = 16;
/// The most points of a row that has several blocks.
const ROW_POINTS: usize = 8192;
/// Rows are halved until there are this many, so that the last one's padding is small beside them.
const FEWEST_ROWS: usize = 8;

/// Where the points of a field `[elements, LX, LX, LX]` are in its tensor, which is in
/// [`Layout::Row`](crate::Layout::Row). All ops on fields use this one layout.
///
/// An element's points follow each other in their own order. A few elements make a block, which is
/// padded to a multiple of 16 points, and a few blocks make a row.
///
/// ```
/// let layout = komorebi::ops::FieldLayout::new(1000, 5);
/// assert_eq!(layout.shape(), [16, 8192]);
/// assert_eq!(layout.place([4, 0, 1, 2]), Some([0, 512 + 7]));
/// assert_eq!(layout.place([1000, 0, 0, 0]), None);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldLayout {
    pub(crate) elements: usize,
    pub(crate) lx: usize,
}

impl FieldLayout {
    /// The layout of `elements` elements that have `lx` points along each axis.
    pub fn new(elements: usize, lx: usize) -> Self {
        Self { elements, lx }
    }

    /// The shape of the tensor: its rows, which are its pages, and the points of each.
    pub fn shape(self) -> [usize; 2] {
        let in_row = self.blocks_in_row();
        [self.filled_blocks().div_ceil(in_row), in_row * self.block_points()]
    }

    /// The row and the column of point `[e, k, j, i]`, if the field has such a point.
    pub fn place(self, point: [usize; 4]) -> Option<[usize; 2]> {
        let [element, k, j, i] = point;
        iter::zip(point, self.host_shape()).all(|(index, length)| index < length).then(|| {
            let (block, in_row) = (element / self.in_block(), self.blocks_in_row());
            let in_block = ((element % self.in_block() * self.lx + k) * self.lx + j) * self.lx + i;
            [block / in_row, block % in_row * self.block_points() + in_block]
        })
    }

    pub(crate) fn host_shape(self) -> [usize; 4] {
        [self.elements, self.lx, self.lx, self.lx]
    }

    pub(crate) fn packing(self) -> Packing {
        Packing::Field { elements: self.elements, lx: self.lx }
    }

    pub(crate) fn element_points(self) -> usize {
        self.lx.saturating_pow(3)
    }

    /// The elements of a block.
    pub(crate) fn in_block(self) -> usize {
        (BLOCK_POINTS / self.element_points().max(1)).max(1)
    }

    /// The points of a block before its padding.
    pub(crate) fn used_points(self) -> usize {
        self.in_block() * self.element_points()
    }

    pub(crate) fn block_points(self) -> usize {
        self.used_points().div_ceil(ALIGNMENT).saturating_mul(ALIGNMENT)
    }

    /// The most blocks that a row of this LX has. It is a power of two.
    pub(crate) fn most_in_row(self) -> usize {
        1 << (ROW_POINTS / self.block_points().max(BLOCK_POINTS)).max(1).ilog2()
    }

    pub(crate) fn blocks_in_row(self) -> usize {
        (1 << (self.filled_blocks() / FEWEST_ROWS).max(1).ilog2()).min(self.most_in_row())
    }

    /// The blocks of all rows. The last few may have no element.
    pub(crate) fn blocks(self) -> usize {
        self.shape()[0].saturating_mul(self.blocks_in_row())
    }

    fn filled_blocks(self) -> usize {
        self.elements.div_ceil(self.in_block())
    }

    /// The points of a block, numbered as the host's array has them.
    pub(crate) fn points_of(self, block: usize) -> Range<usize> {
        let start =
            |block: usize| self.elements.min(block * self.in_block()) * self.element_points();
        start(block)..start(block + 1)
    }

    /// The padding is zero.
    pub(crate) fn pack<T: Element>(self, field: ArrayView4<'_, T>) -> Result<Array2<T>> {
        let shape = self.shape();
        let mut packed = host_zeros(shape[0].saturating_mul(shape[1]))?;
        let blocks = field.axis_chunks_iter(Axis(0), self.in_block());
        for (to, from) in packed.chunks_mut(self.block_points()).zip(blocks) {
            let from = from.as_standard_layout();
            to[..from.len()].copy_from_slice(from.as_slice().expect("its layout is standard"));
        }
        Ok(Array2::from_shape_vec(shape, packed).expect("it has that many points"))
    }

    pub(crate) fn unpack<T: Element>(self, packed: Array2<T>) -> Array4<T> {
        // A tensor is read in standard layout.
        let (mut points, _) = packed.into_raw_vec_and_offset();
        for block in 0..self.filled_blocks() {
            let (from, to) = (block * self.block_points(), self.points_of(block));
            points.copy_within(from..from + to.len(), to.start);
        }
        points.truncate(self.elements * self.element_points());
        Array4::from_shape_vec(self.host_shape(), points).expect("it has that many points")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_point_is_packed_at_its_place_and_comes_back() {
        for (lx, elements) in (1..=13).flat_map(|lx| [0, 1, 19, 9000 / lx / lx].map(|n| (lx, n))) {
            let (layout, mut numbers) = (FieldLayout::new(elements, lx), 1_u32..);
            let field =
                Array4::from_shape_simple_fn(layout.host_shape(), || numbers.next().unwrap());
            let packed = layout.pack(field.view()).unwrap();
            for (point, &number) in field.indexed_iter() {
                assert_eq!(packed[layout.place(point.into()).unwrap()], number);
            }
            assert_eq!(packed.iter().filter(|&&number| number != 0).count(), field.len());
            assert_eq!(layout.unpack(packed), field);
        }
    }

    #[test]
    fn a_field_of_over_4096_points_takes_under_a_fifth_more_memory() {
        for (lx, elements) in (1..=20).flat_map(|lx| (1..20_000).map(move |n| (lx, n))) {
            let ([rows, columns], own) =
                (FieldLayout::new(elements, lx).shape(), elements * lx.pow(3));
            assert!(own <= 4096 || 5 * rows * columns < 6 * own, "{elements} of LX {lx}");
        }
    }
}
