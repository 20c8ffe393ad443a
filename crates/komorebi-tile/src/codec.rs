//! One page at a time, between host arrays and device formats.
//!
//! Moving and converting are separate passes over a buffer that stays in the first-level cache, so
//! every layout works with every pair of types.

use crate::convert::{Number, all, convert};
use crate::gather::{Patch, scatter_tile};
use crate::geometry::{Window, matrices};
use crate::{Geometry, Paging, Scalar, Strided, TILE, block, position};

/// A value that a type cannot hold: one out of range, a fraction or a NaN in an integer type, or a
/// NaN or an infinity in block float.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unrepresentable {
    /// The element's flat, row-major index; the first such element of its page.
    pub index: usize,
    /// The element's value.
    pub value: f64,
}

const ELEMENTS: usize = TILE * TILE;

/// Lends `work` a buffer of `bytes` bytes, at most a tile of doubles.
#[inline(always)]
fn with_buffer<R>(bytes: usize, work: impl FnOnce(&mut [u8]) -> R) -> R {
    #[repr(align(64))]
    struct Aligned<const N: usize>([u8; N]);
    let (mut small, mut large);
    let buffer: &mut [u8] = if bytes <= 4 * ELEMENTS {
        small = Aligned([0; 4 * ELEMENTS]);
        &mut small.0
    } else {
        large = Aligned([0; 8 * ELEMENTS]);
        &mut large.0
    };
    work(&mut buffer[..bytes])
}

/// Writes page `page` of `source`, padded with zeros, to the start of `out`.
///
/// Floats round once, to nearest even; a NaN converted to bf16 is `0x7FC0`. Block float is rounded
/// from singles, as tt-metal's host does. Elements already of the page's type keep their bits.
/// A finite number that would become an infinity is refused, as is a NaN or an infinity in block float.
///
/// # Panics
/// If `geometry` is not of the source's shape (see [`Strided::geometry`]) or has no such page, or
/// if `out` is shorter than a page.
pub fn encode(
    geometry: &Geometry,
    source: &Strided,
    page: usize,
    out: &mut [u8],
) -> Result<(), Unrepresentable> {
    let shape = (geometry.batches(), geometry.rows(), geometry.columns());
    assert_eq!(matrices(source.shape()), Some(shape), "the geometry is of another shape");
    let window = geometry.window(page);
    let patch = source.patch(window);
    let out = &mut out[..geometry.page_bytes()];
    let (from, height) = (source.scalar(), geometry.page_rows());
    let to = geometry.format().scalar().unwrap_or(Scalar::F32);
    let outcome = if geometry.paging() == Paging::Rows {
        encode_row(&patch, from, to, out)
    } else if geometry.format().scalar().is_some() {
        encode_tile(&patch, height, from, to, out)
    } else {
        with_buffer(height * TILE * to.bytes(), |singles| {
            encode_tile(&patch, height, from, to, singles)?;
            // A NaN or an infinity would wipe out the numbers that share its exponent.
            all(singles, |single| f32::from_le_bytes(single).is_finite())
                .then(|| block::pack(geometry.format(), height, singles, out))
        })
    };
    if outcome.is_some() {
        return Ok(());
    }
    let read = |row, column| Number::read(from, patch.element(row, column));
    each_element(geometry, window, read, |_, number| {
        number.write(to, &mut [0; 8])?;
        (geometry.format().scalar().is_some() || number.nearest().is_finite()).then_some(())
    })
}

fn encode_row(patch: &Patch, from: Scalar, to: Scalar, out: &mut [u8]) -> Option<()> {
    if patch.column_stride == 1 {
        let row = &patch.bytes[patch.at(0, 0)..][..patch.columns * from.bytes()];
        return convert(from, row, to, out);
    }
    with_buffer(patch.columns.min(ELEMENTS) * from.bytes(), |buffer| {
        for (index, part) in out.chunks_mut(ELEMENTS * to.bytes()).enumerate() {
            let buffer = &mut buffer[..part.len() / to.bytes() * from.bytes()];
            patch.gather_row(index * ELEMENTS, buffer);
            convert(from, buffer, to, part)?;
        }
        Some(())
    })
}

fn encode_tile(
    patch: &Patch,
    height: usize,
    from: Scalar,
    to: Scalar,
    out: &mut [u8],
) -> Option<()> {
    if from == to {
        patch.gather_tile(height, out);
        return Some(());
    }
    with_buffer(height * TILE * from.bytes(), |buffer| {
        patch.gather_tile(height, buffer);
        convert(from, buffer, to, out)
    })
}

/// Writes the elements of page `page`, whose content is `bytes`, to their places in a dense
/// row-major array of `scalar`. `out` is the part of that array from flat index `first_element` on.
///
/// Padding is ignored, whatever it holds, and the rest of `out` is left as it is.
///
/// # Panics
/// If there is no such page, if `bytes` is shorter than a page, or if `out` does not cover the
/// page's elements (see [`Geometry::band_elements`]).
pub fn decode(
    geometry: &Geometry,
    page: usize,
    bytes: &[u8],
    scalar: Scalar,
    first_element: usize,
    out: &mut [u8],
) -> Result<(), Unrepresentable> {
    let window = geometry.window(page);
    let bytes = &bytes[..geometry.page_bytes()];
    let skipped = window.first.checked_sub(first_element).expect("`out` starts after the page");
    let out = &mut out[skipped * scalar.bytes()..];
    match geometry.format().scalar() {
        Some(from) => decode_plain(geometry, window, from, bytes, scalar, out),
        None => with_buffer(geometry.page_rows() * TILE * size_of::<f32>(), |singles| {
            block::unpack(geometry.format(), geometry.page_rows(), bytes, singles);
            decode_plain(geometry, window, Scalar::F32, singles, scalar, out)
        }),
    }
}

fn decode_plain(
    geometry: &Geometry,
    window: Window,
    from: Scalar,
    bytes: &[u8],
    to: Scalar,
    out: &mut [u8],
) -> Result<(), Unrepresentable> {
    let (height, size) = (geometry.page_rows(), to.bytes());
    let mut scatter = |tile: &[u8]| {
        scatter_tile(tile, height, size, (window.rows, window.columns), geometry.columns(), out);
    };
    let outcome = if geometry.paging() == Paging::Rows {
        convert(from, bytes, to, &mut out[..window.columns * size])
    } else if from == to {
        scatter(bytes);
        Some(())
    } else {
        with_buffer(height * TILE * size, |buffer| {
            convert(from, bytes, to, buffer).map(|()| scatter(buffer))
        })
    };
    if outcome.is_some() {
        return Ok(());
    }
    // What did not fit may have been padding.
    let read = |row, column| {
        let at = match geometry.paging() {
            Paging::Tiles { .. } => position(height, row, column),
            Paging::Rows => column,
        };
        Number::read(from, &bytes[at * from.bytes()..])
    };
    each_element(geometry, window, read, |index, number| {
        number.write(to, &mut out[(index - window.first) * size..])
    })
}

/// Takes a window's elements one by one in row-major order, up to the first that `write` refuses.
fn each_element(
    geometry: &Geometry,
    window: Window,
    read: impl Fn(usize, usize) -> Number,
    mut write: impl FnMut(usize, Number) -> Option<()>,
) -> Result<(), Unrepresentable> {
    for row in 0..window.rows {
        for column in 0..window.columns {
            let (number, index) =
                (read(row, column), window.first + row * geometry.columns() + column);
            write(index, number).ok_or(Unrepresentable { index, value: number.nearest() })?;
        }
    }
    Ok(())
}
