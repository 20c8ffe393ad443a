//! Circular buffers, as a program declares them.

use komorebi_device::{BufferPlace, BufferSpec};
use komorebi_tile::TILE_HEIGHTS;

use crate::Format;

/// A card counts pages in 16 bits.
const MAX_PAGES: usize = 65_535;

/// A queue of pages in each core's L1, with one kernel that fills it and one that drains it.
///
/// ```
/// use komorebi::{Buffer, Format};
///
/// let input = Buffer::tiles(0, 2, Format::Bf16);
/// let rows = Buffer::tiles(1, 4, Format::U32).page_bytes(256);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Buffer {
    pub(super) index: u32,
    pages: usize,
    format: Format,
    tile_rows: u32,
    page_bytes: Option<usize>,
    unpack_to_registers: bool,
}

impl Buffer {
    /// Buffer number `index`, which holds `pages` tiles. A loaded program may use indices 0 to 28.
    pub const fn tiles(index: u32, pages: usize, format: Format) -> Self {
        Self { index, pages, format, tile_rows: 32, page_bytes: None, unpack_to_registers: false }
    }

    /// Gives its pages another size than a tile's, a multiple of 4. For the pages of a row-major
    /// tensor, that is [`Tensor::aligned_page_bytes`](crate::Tensor::aligned_page_bytes).
    pub const fn page_bytes(self, bytes: usize) -> Self {
        Self { page_bytes: Some(bytes), ..self }
    }

    /// Makes its tiles short: 1, 2, 4, 8 or 16 rows.
    pub const fn tile_rows(self, rows: u32) -> Self {
        Self { tile_rows: rows, ..self }
    }

    /// Lets `copy_tile` copy its f32 values to the DST registers without truncating them to tf32.
    /// This is tt-metal's `UnpackToDestFp32`, and needs fp32 accumulation.
    pub const fn unpack_to_registers(self) -> Self {
        Self { unpack_to_registers: true, ..self }
    }

    /// The error says what is wrong with it.
    pub(crate) fn spec(self) -> Result<BufferSpec, String> {
        let Self { index, pages, format, tile_rows, page_bytes, unpack_to_registers } = self;
        let last = BufferSpec::INDICES - 1;
        if index > last {
            return Err(format!("buffer {index} cannot exist; a core's indices end at {last}"));
        }
        if !(1..=MAX_PAGES).contains(&pages) {
            return Err(format!("buffer {index} has {pages} pages; give it from 1 to {MAX_PAGES}"));
        }
        if !TILE_HEIGHTS.contains(&tile_rows) {
            return Err(format!(
                "buffer {index} has tiles of {tile_rows} rows; use one of {TILE_HEIGHTS:?}"
            ));
        }
        let bytes = page_bytes.unwrap_or(format.short_tile_bytes(tile_rows) as usize);
        match u32::try_from(bytes) {
            Ok(page_bytes @ 1..) if page_bytes.is_multiple_of(4) => Ok(BufferSpec {
                index,
                format,
                tile_rows,
                page_bytes,
                pages: pages as u32,
                unpack_to_registers,
                place: BufferPlace::Own,
            }),
            _ => Err(format!(
                "buffer {index} has pages of {bytes} bytes; give a multiple of 4 that fits in L1"
            )),
        }
    }
}
