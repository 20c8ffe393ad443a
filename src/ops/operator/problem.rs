//! What an operator computes, and the data that says how it is launched.

use serde::{Deserialize, Serialize};

use super::sparse::Sparse;
use crate::{Format, ops::formats};

/// The bytes of a row that belong to a strip, which is one vector, and to a panel.
pub const STRIP_BYTES: usize = 64;
pub const PANEL_BYTES: usize = 4096;

/// Which compute kernel an [`Operator`](super::Operator) runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OperatorMethod {
    /// Straight-line vector code with A's values in it, and common subexpressions shared.
    Unrolled,
    /// Straight-line vector code for A's pattern, which reads the values from a buffer.
    Pattern,
    /// A vector loop over A in a buffer. It is compiled once for each format.
    Looped,
    /// A loop over A in a buffer, on a Tensix's registers and vector unit. Only for f32 in rows.
    Tensix,
}

impl OperatorMethod {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Unrolled => "unrolled",
            Self::Pattern => "pattern",
            Self::Looped => "looped",
            Self::Tensix => "tensix",
        }
    }
}

/// How an [`Operator`](super::Operator) is launched. The columns are cut into items, and each core
/// takes a run of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct OperatorLaunch {
    /// The compute kernel.
    pub method: OperatorMethod,
    /// The bytes of each row that make an item.
    pub item_bytes: usize,
    /// The items that each buffer holds.
    pub depth: usize,
}

/// How a launch's kernels take an item on a target.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    /// Each row is a page of its buffer.
    pub row_pages: bool,
    /// The strips that unrolled code takes at a time.
    pub strips: usize,
}

/// What a builder describes, checked.
#[derive(Clone, Debug)]
pub struct Problem {
    pub a: Sparse,
    pub n: usize,
    pub alpha: f64,
    pub beta: f64,
    pub format: Format,
    pub panels: bool,
    pub bakes_columns: bool,
    pub a_in_buffer: bool,
}

impl Problem {
    pub fn element_bytes(&self) -> usize {
        formats::element_bytes(self.format)
    }

    /// The columns of a panel.
    pub fn panel(&self) -> usize {
        PANEL_BYTES / self.element_bytes()
    }

    /// The bytes of each row that kernels work through for `n` columns.
    pub fn row_bytes(&self, n: usize) -> usize {
        let bytes = n.saturating_mul(self.element_bytes());
        if self.panels { bytes.div_ceil(PANEL_BYTES).saturating_mul(PANEL_BYTES) } else { bytes }
    }

    /// The shape of the tensor that holds a matrix.
    pub fn stored(&self, [rows, n]: [usize; 2]) -> [usize; 2] {
        if self.panels {
            [n.div_ceil(self.panel()), rows.saturating_mul(self.panel())]
        } else {
            [rows, n]
        }
    }

    pub fn table_bytes(&self, method: OperatorMethod) -> usize {
        if method == OperatorMethod::Unrolled {
            0
        } else {
            self.a.table_bytes(self.element_bytes())
        }
    }
}
