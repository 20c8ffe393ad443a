//! What a contraction computes, and the data that says how it is launched.

use ndarray::{Array1, Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use crate::{
    Element, Error, Format, Layout, Result, Session, Tensor,
    ops::{FieldLayout, field::Space, formats, skeleton::Planned},
};

/// How a GPU's kernel sums. The number is its compile argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Gpu {
    Mma = 1,
    Fma = 0,
}

impl Gpu {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Mma => "mma",
            Self::Fma => "fma",
        }
    }
}

/// How a [`Contraction`](super::Contraction) or a [`Helmholtz`](super::Helmholtz) is launched. The
/// blocks of a [field](FieldLayout) are cut into items, and each core takes a run of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ContractionLaunch {
    /// The blocks of an item, unless a row of the field has fewer.
    pub blocks: usize,
    /// The items that each buffer holds.
    pub depth: usize,
    /// The kernel, if it is one that only a GPU has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) gpu: Option<Gpu>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Contraction { accumulates: bool },
    Helmholtz,
}

impl Kind {
    pub fn name(self) -> &'static str {
        if self == Self::Helmholtz { "helmholtz" } else { "contraction" }
    }

    pub fn noun(self) -> &'static str {
        if self == Self::Helmholtz { "a Helmholtz operator" } else { "a contraction" }
    }
}

/// What a builder describes.
#[derive(Clone, Debug)]
pub struct Problem {
    pub kind: Kind,
    /// Rounded to the format, once it is planned.
    pub d: Array2<f64>,
    pub space: Space,
}

impl Problem {
    /// In the format of D's elements.
    pub fn new<T: Element + Into<f64>>(kind: Kind, d: ArrayView2<'_, T>, elements: usize) -> Self {
        let format = if size_of::<T>() == 8 { Format::F64 } else { Format::F32 };
        let space = Space { layout: FieldLayout::new(elements, d.nrows()), format };
        Self { kind, d: d.mapv(Into::into), space }
    }

    /// Checks it, chooses the best guess, and puts its tables on the device.
    pub fn plan(
        mut self,
        session: &Session,
        cores: Option<usize>,
    ) -> Result<(Planned<Self>, Tensor)> {
        let format = self.space.format;
        formats::check_f32_or_f64(self.kind.noun(), format)?;
        if self.d.is_empty() || !self.d.is_square() {
            let shape = self.d.shape();
            return Err(Error::shape(format!(
                "D has shape {shape:?}; it must be LX x LX, from 1 x 1"
            )));
        }
        for (row, mut values) in self.d.rows_mut().into_iter().enumerate() {
            let entries =
                Vec::from_iter(values.indexed_iter().map(|(at, &value)| (row, at, value)));
            values.assign(&Array1::from(formats::constants("D", &entries, 1.0, format)?));
        }
        let planned = Planned::new(session, self, cores)?;
        let tables = session.tensor_in(&planned.op.tables(), format, Layout::Row)?;
        Ok((planned, tables))
    }

    pub fn accumulates(&self) -> bool {
        self.kind == Kind::Contraction { accumulates: true }
    }

    pub fn lx(&self) -> usize {
        self.space.layout.lx
    }

    /// The table of D and, for Helmholtz, that of its transpose. See `common/elements.hpp`.
    fn tables(&self) -> Array2<f64> {
        let (lx, width) = (self.lx(), self.lx().next_multiple_of(16));
        let points = self.table_bytes() / self.space.point_bytes();
        Array2::from_shape_fn((1, points), |(_, point)| {
            let (l, i) = (point / width, point % width);
            let entry = if l < lx { [i, l] } else { [l - lx, i] };
            self.d.get(entry).copied().unwrap_or(0.0)
        })
    }

    pub fn table_bytes(&self) -> usize {
        let tables = if self.kind == Kind::Helmholtz { 2 } else { 1 };
        tables * self.lx() * self.lx().next_multiple_of(16) * self.space.point_bytes()
    }

    fn item_blocks(&self, launch: ContractionLaunch) -> usize {
        launch.blocks.min(self.space.layout.blocks_in_row())
    }

    pub fn item_bytes(&self, launch: ContractionLaunch) -> usize {
        self.item_blocks(launch) * self.space.block_bytes()
    }

    pub fn items(&self, launch: ContractionLaunch) -> usize {
        self.space.layout.blocks() / self.item_blocks(launch)
    }
}
