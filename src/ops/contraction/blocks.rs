//! Where each point of each element is on the device.

use ndarray::{Array2, Array4, ArrayView4};

use crate::{
    Element, Result,
    values::tensor::{Packing, host_zeros},
};

/// A cube's side.
pub(super) const SIDE: usize = 8;
const CUBES_IN_PAGE: usize = 16;

/// Elements in blocks, and blocks in pages.
#[derive(Clone, Copy, Debug)]
pub struct Blocks {
    pub elements: usize,
    pub lx: usize,
}

impl Blocks {
    pub fn packing(self) -> Packing {
        Packing::Field { elements: self.elements, lx: self.lx }
    }

    pub fn are_cubes(self) -> bool {
        self.lx <= SIDE
    }

    /// Elements along each axis of a block.
    pub fn across(self) -> usize {
        (SIDE / self.lx).max(1)
    }

    /// The points from one row of a block to the next.
    pub fn width(self) -> usize {
        self.lx.next_multiple_of(SIDE)
    }

    /// The points of a block, padding included.
    pub fn points(self) -> usize {
        self.width() * self.lx.max(SIDE).pow(2)
    }

    pub fn in_page(self) -> usize {
        if self.are_cubes() { CUBES_IN_PAGE } else { 1 }
    }

    /// Pages, and the points of each.
    pub fn stored(self) -> [usize; 2] {
        let pages = self.elements.div_ceil(self.across().pow(3) * self.in_page());
        [pages, self.in_page() * self.points()]
    }

    /// Calls `visit` for each row along i, with where it starts on the host and on the device.
    fn for_rows(self, mut visit: impl FnMut(usize, usize)) {
        let (lx, across, width) = (self.lx, self.across(), self.width());
        let plane = width * lx.max(SIDE);
        for element in 0..self.elements {
            let (block, place) = (element / across.pow(3), element % across.pow(3));
            let (x, y, z) = (place % across, place / across % across, place / across / across);
            let corner = block * self.points() + lx * (x + y * width + z * plane);
            for row in 0..lx * lx {
                visit((element * lx * lx + row) * lx, corner + row % lx * width + row / lx * plane);
            }
        }
    }

    /// The padding is zero.
    pub fn pack<T: Element>(self, u: ArrayView4<'_, T>) -> Result<Array2<T>> {
        let shape = self.stored();
        let mut packed = host_zeros(shape[0].saturating_mul(shape[1]))?;
        let u = u.as_standard_layout();
        let u = u.as_slice().expect("its layout is standard");
        self.for_rows(|from, to| packed[to..][..self.lx].copy_from_slice(&u[from..][..self.lx]));
        Ok(Array2::from_shape_vec(shape, packed).expect("it has that many points"))
    }

    pub fn unpack<T: Element>(self, packed: &Array2<T>) -> Array4<T> {
        let (packed, lx) =
            (packed.as_slice().expect("a tensor is read in standard layout"), self.lx);
        let mut u = bytemuck::zeroed_vec(self.elements * lx.pow(3));
        self.for_rows(|to, from| u[to..][..lx].copy_from_slice(&packed[from..][..lx]));
        Array4::from_shape_vec([self.elements, lx, lx, lx], u).expect("it has that many points")
    }
}
