//! How an array is cut into pages.

use std::fmt;
use std::ops::Range;

use crate::{Format, TILE, TILE_HEIGHTS};

/// What one page holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Paging {
    /// A tile of `rows` x 32.
    Tiles {
        /// 32, or a short height: 1, 2, 4, 8 or 16.
        rows: u32,
    },
    /// One row of the last dimension.
    Rows,
}

/// A stack of matrices, cut into pages.
///
/// Each matrix is padded to whole tiles on its own, and its tiles are in row-major order. A *band*
/// is one row of pages; it covers a contiguous range of the dense array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    batches: usize,
    rows: usize,
    columns: usize,
    format: Format,
    paging: Paging,
    pages: usize,
    page_bytes: usize,
}

/// Why an array cannot be cut into pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GeometryError {
    /// The array's size does not fit in an address.
    Overflow,
    /// A block-float format was asked for in row pages.
    BlockFloatRows(Format),
    /// A row of this many bytes is more than a page can hold.
    PageTooLarge(usize),
    /// No tile has this many rows.
    TileHeight(u32),
}

impl fmt::Display for GeometryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Overflow => write!(f, "the shape has too many elements to address; shrink it"),
            Self::BlockFloatRows(format) => {
                write!(f, "{format} exists only in tiles; use the tile layout, or bf16 for rows")
            }
            Self::PageTooLarge(bytes) => write!(
                f,
                "a row of {bytes} bytes is over a page's limit of {}; use tiles or shorter rows",
                u32::MAX
            ),
            Self::TileHeight(rows) => {
                write!(f, "a tile cannot have {rows} rows; use 1, 2, 4, 8, 16 or 32")
            }
        }
    }
}

impl std::error::Error for GeometryError {}

/// The part of a matrix that one page holds, padding left out.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub batch: usize,
    pub row: usize,
    pub column: usize,
    pub rows: usize,
    pub columns: usize,
    /// Flat index of the top left element.
    pub first: usize,
}

/// The product of `factors`, which is 0 if any is, however large the others are.
pub(crate) fn product(factors: &[usize]) -> Option<usize> {
    if factors.contains(&0) {
        return Some(0);
    }
    let product = factors.iter().try_fold(1usize, |all, &factor| all.checked_mul(factor))?;
    (product <= isize::MAX as usize).then_some(product)
}

impl Geometry {
    /// Describes `batches` matrices of `rows` x `columns`. An empty dimension gives no pages.
    pub fn new(
        batches: usize,
        rows: usize,
        columns: usize,
        format: Format,
        paging: Paging,
    ) -> Result<Self, GeometryError> {
        let size = |factors: &[usize]| product(factors).ok_or(GeometryError::Overflow);
        let page_bytes = match (paging, format.element_bytes()) {
            (Paging::Tiles { rows }, _) if TILE_HEIGHTS.contains(&rows) => {
                format.short_tile_bytes(rows) as usize
            }
            (Paging::Tiles { rows }, _) => return Err(GeometryError::TileHeight(rows)),
            (Paging::Rows, Some(bytes)) => size(&[columns, bytes as usize])?,
            (Paging::Rows, None) => return Err(GeometryError::BlockFloatRows(format)),
        };
        if u32::try_from(page_bytes).is_err() {
            return Err(GeometryError::PageTooLarge(page_bytes));
        }
        let mut geometry = Self { batches, rows, columns, format, paging, pages: 0, page_bytes };
        let across = columns.div_ceil(geometry.page_columns());
        geometry.pages = size(&[batches, geometry.batch_bands(), across])?;
        size(&[geometry.pages, page_bytes])?;
        size(&[batches, rows, columns, size_of::<f64>()])?;
        Ok(geometry)
    }

    /// Describes an array of any rank: the last two axes are rows and columns, and those before
    /// them count batches. A vector is one row, and rank 0 is one element.
    pub fn of_shape(
        shape: &[usize],
        format: Format,
        paging: Paging,
    ) -> Result<Self, GeometryError> {
        let (batches, rows, columns) = matrices(shape).ok_or(GeometryError::Overflow)?;
        Self::new(batches, rows, columns, format, paging)
    }

    /// The number of matrices.
    pub fn batches(&self) -> usize {
        self.batches
    }

    /// Rows in each matrix, without padding.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Columns in each matrix, without padding.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The format of the pages.
    pub fn format(&self) -> Format {
        self.format
    }

    /// What one page holds.
    pub fn paging(&self) -> Paging {
        self.paging
    }

    /// The number of pages.
    pub fn pages(&self) -> usize {
        self.pages
    }

    /// Bytes in a page, before any alignment that a memory adds.
    pub fn page_bytes(&self) -> usize {
        self.page_bytes
    }

    /// The number of elements, without padding.
    pub fn elements(&self) -> usize {
        if self.pages == 0 { 0 } else { self.batches * self.rows * self.columns }
    }

    /// Pages in a band: the tiles across a matrix, or 1 for row pages. Never 0.
    pub fn band_pages(&self) -> usize {
        self.columns.div_ceil(self.page_columns()).max(1)
    }

    /// The number of bands.
    pub fn bands(&self) -> usize {
        self.pages / self.band_pages()
    }

    /// The flat indices that `band` covers. Past the last band, the empty range at the end.
    pub fn band_elements(&self, band: usize) -> Range<usize> {
        if band >= self.bands() {
            return self.elements()..self.elements();
        }
        let window = self.window(band * self.band_pages());
        window.first..window.first + window.rows * self.columns
    }

    pub(crate) fn page_rows(&self) -> usize {
        match self.paging {
            Paging::Tiles { rows } => rows as usize,
            Paging::Rows => 1,
        }
    }

    fn page_columns(&self) -> usize {
        match self.paging {
            Paging::Tiles { .. } => TILE,
            Paging::Rows => self.columns.max(1),
        }
    }

    fn batch_bands(&self) -> usize {
        self.rows.div_ceil(self.page_rows())
    }

    pub(crate) fn window(&self, page: usize) -> Window {
        assert!(page < self.pages, "there is no page {page} among {}", self.pages);
        let (band, across) = (page / self.band_pages(), page % self.band_pages());
        let (batch, down) = (band / self.batch_bands(), band % self.batch_bands());
        let (row, column) = (down * self.page_rows(), across * self.page_columns());
        Window {
            batch,
            row,
            column,
            rows: self.page_rows().min(self.rows - row),
            columns: self.page_columns().min(self.columns - column),
            first: (batch * self.rows + row) * self.columns + column,
        }
    }
}

/// A shape as (batches, rows, columns).
pub(crate) fn matrices(shape: &[usize]) -> Option<(usize, usize, usize)> {
    match *shape {
        [] => Some((1, 1, 1)),
        [columns] => Some((1, 1, columns)),
        [ref leading @ .., rows, columns] => Some((product(leading)?, rows, columns)),
    }
}
