//! Views: other shapes and parts of a tensor, which share its memory.

use std::{
    ops::{Bound, RangeBounds},
    sync::Arc,
};

use komorebi_tile::{Geometry, Paging, TILE};

use super::{Packing, Pages, Tensor, View};
use crate::{Error, Result};

impl Tensor {
    /// The same elements in another shape, without a copy.
    ///
    /// Each element must stay in its page. That holds if the last axis stays, and either the one
    /// before it stays too or it is whole tiles before and after. In tiles of one row
    /// ([`ShortTile`](crate::Layout::ShortTile)) the last axis can change too, between multiples
    /// of 32.
    ///
    /// ```
    /// use komorebi::{Format, Layout, Session};
    ///
    /// let session = Session::open()?;
    /// let heads = session.zeros_in([9, 64], Format::Bf16, Layout::ShortTile(1))?;
    /// assert_eq!(heads.reshape([1, 576])?.pages(), 18);
    /// assert!(session.zeros([9, 64], Format::Bf16)?.reshape([1, 576]).is_err());
    /// # Ok::<(), komorebi::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::View`] if elements would have to move.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let (shape, old) = (shape.as_ref(), &self.0.geometry);
        let refuse = |why: String| self.no_view(format!("the shape {shape:?}"), why);
        self.check_viewable().map_err(refuse)?;
        let new = Geometry::of_shape(shape, old.format(), old.paging());
        let new = new.map_err(|error| refuse(error.to_string()))?;
        if new.elements() != old.elements() {
            let (old, new) = (old.elements(), new.elements());
            return Err(refuse(format!("it has {old} elements, and that shape has {new}")));
        }
        let both = |test: &dyn Fn(&Geometry) -> bool| test(old) && test(&new);
        let same_columns = new.columns() == old.columns();
        let rule = match old.paging() {
            _ if new.elements() == 0 => None,
            Paging::Rows => (!same_columns).then(|| "keep the last axis".into()),
            Paging::Tiles { rows: 1 } => (!same_columns && !both(&|it| it.columns() % TILE == 0))
                .then(|| "keep the last axis, or make it a multiple of 32 in both shapes".into()),
            Paging::Tiles { rows } => {
                let whole_tiles = both(&|it| it.rows() % rows as usize == 0);
                (!same_columns || (new.rows() != old.rows() && !whole_tiles)).then(|| {
                    format!(
                        "keep the last axis, and keep the one before it or make it a multiple of \
                         {rows} in both shapes; `Layout::ShortTile(1)` allows more"
                    )
                })
            }
        };
        match rule {
            Some(rule) => Err(refuse(format!("elements would move to other pages; {rule}"))),
            None => Ok(self.view(shape.into(), new, self.0.pages)),
        }
    }

    /// Some indices of one axis, without a copy. Writing to the slice writes to the tensor.
    ///
    /// A slice is made of whole pages. So along the last two axes of a tiled tensor it starts at the
    /// edge of a tile, and ends at one or at the axis's end.
    ///
    /// ```
    /// use komorebi::{Format, Session, ndarray::Array2};
    ///
    /// let whole = Session::open()?.zeros([64, 70], Format::F32)?;
    /// whole.slice(1, 64..)?.write(&Array2::<f32>::ones((64, 6)))?;
    /// let back: Array2<f32> = whole.read()?;
    /// assert_eq!((back[[63, 63]], back[[63, 64]]), (0.0, 1.0));
    /// assert!(whole.slice(1, 10..20).is_err());
    /// # Ok::<(), komorebi::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::View`] if it would cut through pages, or if slices of slices leave pages that are not
    /// evenly spaced.
    pub fn slice(&self, axis: usize, indices: impl RangeBounds<usize>) -> Result<Self> {
        let shape = self.shape();
        let Some(&length) = shape.get(axis) else {
            let why = "axes count from 0, and it has no such axis".into();
            return Err(self.no_view(format!("a slice of axis {axis}"), why));
        };
        let start = match indices.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match indices.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => length,
        };
        let refuse = |why| self.no_view(format!("the slice {start}..{end} of axis {axis}"), why);
        self.check_viewable().map_err(refuse)?;
        if start > end || end > length {
            return Err(refuse(format!("give a range within 0..{length}")));
        }
        let mut sliced = shape.to_vec();
        sliced[axis] = end - start;
        let geometry = Geometry::of_shape(&sliced, self.format(), self.0.geometry.paging());
        let geometry = geometry.map_err(|error| refuse(error.to_string()))?;
        if geometry.elements() == 0 {
            return Ok(self.view(sliced, geometry, Pages::neighbours(0, 0)));
        }
        let step = self.page_length(axis);
        if start % step != 0 || (end % step != 0 && end != length) {
            return Err(refuse(format!(
                "a page holds {step} indices of that axis, and a view has whole pages; start at a \
                 multiple of {step} and end at one or at {length}, or use a layout with smaller pages"
            )));
        }
        let pages_along = |axis: usize| shape[axis].div_ceil(self.page_length(axis)) as u32;
        let inner: u32 = (axis + 1..shape.len()).map(pages_along).product();
        let (first, run) =
            ((start / step) as u32 * inner, (end - start).div_ceil(step) as u32 * inner);
        let part = Pages::in_runs(first, geometry.pages() as u32, run, pages_along(axis) * inner);
        let pages = self.0.pages.select(part).ok_or_else(|| {
            refuse(
                "it is a slice itself, and the pages that are left would not be evenly spaced; \
                 copy it to a tensor of its own first"
                    .into(),
            )
        })?;
        Ok(self.view(sliced, geometry, pages))
    }

    /// Cuts one axis into [slices](Self::slice) of these lengths, which add up to the whole.
    ///
    /// ```
    /// use komorebi::{Format, Layout, Session};
    ///
    /// let qkv = Session::open()?.zeros_in([1, 960], Format::Bf16, Layout::ShortTile(1))?;
    /// let [q, k, v] = qkv.reshape([15, 64])?.split(0, [9, 3, 3])?;
    /// assert_eq!([q.shape(), k.shape(), v.shape()], [[9, 64], [3, 64], [3, 64]]);
    /// # Ok::<(), komorebi::Error>(())
    /// ```
    pub fn split<const N: usize>(&self, axis: usize, lengths: [usize; N]) -> Result<[Self; N]> {
        let sum = lengths.iter().fold(0, |sum: usize, &length| sum.saturating_add(length));
        if let Some(whole) = self.shape().get(axis).filter(|&&whole| whole != sum) {
            let why = format!("those add up to {sum}, and must add up to {whole}");
            return Err(self.no_view(format!("axis {axis} split into {lengths:?}"), why));
        }
        let mut end = 0;
        let slices = lengths.iter().map(|length| {
            end = length.saturating_add(end);
            self.slice(axis, end - length..end)
        });
        Ok(slices.collect::<Result<Vec<_>>>()?.try_into().expect("there is one for each length"))
    }

    /// How many indices of an axis one page holds.
    fn page_length(&self, axis: usize) -> usize {
        match (self.shape().len() - axis, self.0.geometry.paging()) {
            (1, Paging::Tiles { .. }) => TILE,
            (1, Paging::Rows) => self.shape()[axis],
            (2, Paging::Tiles { rows }) => rows as usize,
            _ => 1,
        }
    }

    fn check_viewable(&self) -> Result<(), String> {
        match self.packing() {
            Some(packing) if packing != Packing::Rows => {
                Err(format!("it holds {packing}, in an order that only its op knows"))
            }
            _ if self.is_in_l1() => {
                Err("it is sharded, and only a tensor in DRAM has views".into())
            }
            _ => Ok(()),
        }
    }

    fn no_view(&self, view: String, problem: String) -> Error {
        Error::View {
            shape: self.shape().into(),
            layout: format!("{:?}", self.layout()),
            view,
            problem,
        }
    }

    fn view(&self, shape: Vec<usize>, geometry: Geometry, pages: Pages) -> Self {
        let View { memory, layout, packing, .. } = &*self.0;
        let (memory, packing) = (Arc::clone(memory), packing.clone());
        Self(Arc::new(View { memory, shape, layout: *layout, geometry, pages, packing }))
    }
}
