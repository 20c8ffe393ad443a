//! Number formats and tile layouts.
//!
//! A device keeps a tensor as pages. A [`Geometry`] says how an array is cut into pages,
//! [`encode`] fills one page from a [`Strided`] view of host memory, and [`decode`] writes one
//! page back into a dense array. Pages are independent, so callers may share them among threads.
//!
//! A tile is 32 x 32 elements stored as four row-major faces of 16 x 16: top left, top right,
//! bottom left, bottom right. A short tile of 1, 2, 4, 8 or 16 rows has two faces of that height.
//! Everything is little endian.
//!
//! This crate is an internal part of `komorebi-rs`, which pins its exact version. Any release may
//! change it, so depend on `komorebi-rs` alone.
//!
//! ```
//! use komorebi_tile::{Format, Paging, Scalar, Strided, decode, encode};
//!
//! let numbers: Vec<u8> = [1.0f32, 2.0, 3.0, 4.0].iter().flat_map(|x| x.to_le_bytes()).collect();
//! let transposed = Strided::new(&numbers, Scalar::F32, 0, &[2, 2], &[1, 2]).unwrap();
//! let geometry = transposed.geometry(Format::Bf16, Paging::Tiles { rows: 32 })?;
//!
//! let mut page = vec![0; geometry.page_bytes()];
//! encode(&geometry, &transposed, 0, &mut page).unwrap();
//! let mut back = [0; 4];
//! decode(&geometry, 0, &page, Scalar::U8, 0, &mut back).unwrap();
//! assert_eq!(back, [1, 3, 2, 4]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod block;
mod codec;
mod convert;
mod format;
mod gather;
mod geometry;
mod isa;
mod panels;
mod scalar;
mod strided;

pub use codec::{Unrepresentable, decode, encode};
pub use convert::surely_fit;
pub use format::{Fidelity, Format, ParseError};
pub use geometry::{Geometry, GeometryError, Paging};
pub use isa::Isa;
pub use panels::Panels;
pub use scalar::Scalar;
pub use strided::Strided;

/// Rows and columns of a whole tile.
pub const TILE: usize = 32;

/// Columns of a face, and its rows in a whole tile.
pub const FACE: usize = 16;

/// The heights that a tile can have.
pub const TILE_HEIGHTS: [u32; 6] = [1, 2, 4, 8, 16, 32];

/// Where element (`row`, `column`) is stored in a tile of `height` rows, counted in elements.
#[inline(always)]
pub const fn position(height: usize, row: usize, column: usize) -> usize {
    let face_rows = if height < FACE { height } else { FACE };
    ((row / FACE * 2 + column / FACE) * face_rows + row % FACE) * FACE + column % FACE
}

/// Bytes that the exponents take at the start of a block-float tile of `rows` rows.
#[inline(always)]
pub const fn exponent_bytes(rows: usize) -> usize {
    (2 * rows).next_multiple_of(16)
}
