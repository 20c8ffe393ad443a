//! What a contraction computes, and the data that says how it is launched.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::blocks::Blocks;
use crate::{Format, ops::formats};

/// How a GPU's kernel sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Gpu {
    Mma,
    Fma,
}

impl Gpu {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Mma => "mma",
            Self::Fma => "fma",
        }
    }
}

/// How a [`Contraction`](super::Contraction) is launched. The blocks are cut into items, and each
/// core takes a run of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ContractionLaunch {
    /// The blocks of an item: cubes, or for LX above 8 elements.
    pub blocks: usize,
    /// The items that each buffer holds.
    pub depth: usize,
    /// The kernel, if it is one that only a GPU has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) gpu: Option<Gpu>,
}

/// What a builder describes, checked.
#[derive(Clone, Debug)]
pub struct Problem {
    /// Rounded to the format.
    pub d: Array2<f64>,
    pub blocks: Blocks,
    pub format: Format,
}

impl Problem {
    pub fn table(&self) -> Array2<f64> {
        let blocks @ Blocks { lx, .. } = self.blocks;
        Array2::from_shape_fn((1, self.table_points()), |(_, point)| {
            let (l, i) = (point / blocks.width(), point % blocks.width());
            if l < lx && i < blocks.across() * lx { self.d[[i % lx, l]] } else { 0.0 }
        })
    }

    pub fn table_points(&self) -> usize {
        (self.blocks.lx * self.blocks.width()).next_multiple_of(16)
    }

    pub fn block_bytes(&self) -> usize {
        self.blocks.points() * self.element_bytes()
    }

    /// The bytes of an item in L1 and in DRAM, where pages are padded to 64.
    pub fn item_bytes(&self, launch: ContractionLaunch) -> usize {
        (launch.blocks * self.block_bytes()).next_multiple_of(64)
    }

    pub fn items(&self, launch: ContractionLaunch) -> usize {
        self.blocks.stored()[0].saturating_mul(self.blocks.in_page() / launch.blocks)
    }

    pub fn element_bytes(&self) -> usize {
        formats::element_bytes(self.format)
    }
}
