//! A tensor's values, a piece at a time, so that the host never holds a large one as f64.
//!
//! Tensors are read and written by indices of their first axis. A piece is as many of those as hold
//! about a million elements. One index can hold the whole tensor, so a piece also keeps its
//! elements in the narrowest type that holds them exactly.
//!
//! This module is public only so that `kmr` can use it.

use std::{io, ops::Range};

use half::bf16;
use komorebi_tile::{Paging, Scalar, Strided, TILE, decode, encode};
use ndarray::{ArrayD, IxDyn};

pub use crate::values::tensor::index_of;
use crate::{Element, Error, Format, Result, Tensor};

const PIECE_ELEMENTS: usize = 1 << 20;
/// How many values are rounded at once. A multiple of a tile's width.
const CHUNK_ELEMENTS: usize = 1 << 12;

/// The elements of some indices of a tensor's first axis, in row-major order.
#[derive(Clone, Debug)]
pub enum Piece {
    /// Also for block floats, whose values are all bf16 values.
    Bf16(Vec<bf16>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    I32(Vec<i32>),
    U32(Vec<u32>),
    U16(Vec<u16>),
    U8(Vec<u8>),
}

impl Piece {
    pub fn values(&self) -> Box<dyn Iterator<Item = f64> + '_> {
        fn wide<T: Copy + Into<f64>>(values: &[T]) -> Box<dyn Iterator<Item = f64> + '_> {
            Box::new(values.iter().map(|&value| value.into()))
        }
        match self {
            Self::Bf16(values) => wide(values),
            Self::F32(values) => wide(values),
            Self::F64(values) => wide(values),
            Self::I32(values) => wide(values),
            Self::U32(values) => wide(values),
            Self::U16(values) => wide(values),
            Self::U8(values) => wide(values),
        }
    }
}

/// The first axis, cut at the edges of pages. `None` stands for the whole tensor.
fn cuts(shape: &[usize]) -> Vec<Option<Range<usize>>> {
    let elements: usize = shape.iter().product();
    if shape.len() < 2 || elements <= PIECE_ELEMENTS {
        return vec![None];
    }
    let unit = if shape.len() == 2 { TILE } else { 1 };
    match (PIECE_ELEMENTS / (elements / shape[0])).max(1).next_multiple_of(unit) {
        step if step >= shape[0] => vec![None],
        step => (0..shape[0]).step_by(step).map(|at| Some(at..shape[0].min(at + step))).collect(),
    }
}

/// Reads a tensor, piece by piece.
pub fn read(tensor: &Tensor) -> impl Iterator<Item = Result<Piece>> {
    fn fetch<T: Element>(tensor: &Tensor, rows: Option<Range<usize>>) -> Result<Vec<T>> {
        let array: ArrayD<T> = rows.map_or_else(|| tensor.read(), |rows| tensor.read_rows(rows))?;
        Ok(array.into_raw_vec_and_offset().0)
    }
    cuts(tensor.shape()).into_iter().map(move |rows| match tensor.format() {
        Format::Bf16 | Format::Bfp8 | Format::Bfp4 => fetch(tensor, rows).map(Piece::Bf16),
        Format::F32 => fetch(tensor, rows).map(Piece::F32),
        Format::I32 => fetch(tensor, rows).map(Piece::I32),
        Format::U32 => fetch(tensor, rows).map(Piece::U32),
        Format::U16 => fetch(tensor, rows).map(Piece::U16),
        Format::U8 => fetch(tensor, rows).map(Piece::U8),
        _ => fetch(tensor, rows).map(Piece::F64),
    })
}

/// Fills a tensor with `values` in row-major order, as [`Tensor::write`] of an f64 array would.
pub fn write(tensor: &Tensor, mut values: impl Iterator<Item = f64>) -> Result<()> {
    fn store<T: Element>(
        tensor: &Tensor,
        rows: Option<Range<usize>>,
        values: impl Iterator<Item = T>,
    ) -> Result<()> {
        let mut shape = tensor.shape().to_vec();
        rows.iter().for_each(|rows| shape[0] = rows.len());
        let (count, mut elements) = (shape.iter().product(), Vec::new());
        elements.try_reserve_exact(count).map_err(|_| {
            Error::io(format!("hold {count} elements on the host"), io::ErrorKind::OutOfMemory)
        })?;
        elements.extend(values.take(count));
        let array = ArrayD::from_shape_vec(IxDyn(&shape), elements)
            .map_err(|_| Error::shape(format!("too few values for {tensor:?}")))?;
        rows.map_or_else(|| tensor.write(&array), |rows| tensor.write_rows(rows.start, &array))
    }
    let (shape, format) = (tensor.shape(), tensor.format());
    let (cuts, elements) = (cuts(shape), shape.iter().product::<usize>());
    // The device rounds quickest, but it needs the piece as f64.
    if elements / cuts.len() <= 2 * PIECE_ELEMENTS {
        return cuts.into_iter().try_for_each(|rows| store(tensor, rows, &mut values));
    }
    let mut rounded = Rounded::new(values, shape, format);
    let stored = cuts.into_iter().try_for_each(|rows| {
        let exact = &mut rounded;
        match format {
            Format::Bf16 | Format::Bfp8 | Format::Bfp4 => {
                store(tensor, rows, exact.map(|value| bf16::from_f32(value as f32)))
            }
            Format::F32 => store(tensor, rows, exact.map(|value| value as f32)),
            Format::I32 => store(tensor, rows, exact.map(|value| value as i32)),
            Format::U32 => store(tensor, rows, exact.map(|value| value as u32)),
            Format::U16 => store(tensor, rows, exact.map(|value| value as u16)),
            Format::U8 => store(tensor, rows, exact.map(|value| value as u8)),
            _ => store(tensor, rows, exact),
        }
    });
    rounded.finish().and(stored)
}

/// The values of an array in row-major order, as a tensor of some format would hold them.
///
/// It ends early at a value that the format cannot hold, which [`finish`](Self::finish) reports.
#[derive(Debug)]
pub struct Rounded<'a, I> {
    values: I,
    shape: &'a [usize],
    format: Format,
    /// How many have been taken from `values`.
    taken: usize,
    chunk: std::vec::IntoIter<f64>,
    error: Option<Error>,
}

impl<'a, I: Iterator<Item = f64>> Rounded<'a, I> {
    pub fn new(values: I, shape: &'a [usize], format: Format) -> Self {
        Self { values, shape, format, taken: 0, chunk: Vec::new().into_iter(), error: None }
    }

    pub fn finish(self) -> Result<()> {
        self.error.map_or(Ok(()), Err)
    }

    fn next_chunk(&mut self) -> Result<Vec<f64>> {
        // Neighbours in a row of a block float share an exponent, so a chunk stays within its row.
        let columns = self.shape.last().copied().unwrap_or(1).max(1);
        let (paging, length) = match self.format.scalar() {
            Some(_) => (Paging::Rows, CHUNK_ELEMENTS),
            None => (Paging::Tiles { rows: 1 }, CHUNK_ELEMENTS.min(columns - self.taken % columns)),
        };
        let mut chunk: Vec<f64> = self.values.by_ref().take(length).collect();
        let given = chunk.clone();
        let source =
            Strided::new(bytemuck::cast_slice(&given), Scalar::F64, 0, &[given.len()], &[1]);
        let source = source.expect("it is one plain row");
        let geometry = source.geometry(self.format, paging).expect("the paging suits the format");
        let mut bytes = vec![0; geometry.page_bytes()];
        for page in 0..geometry.pages() {
            let out = bytemuck::cast_slice_mut(&mut chunk);
            encode(&geometry, &source, page, &mut bytes)
                .and_then(|()| decode(&geometry, page, &bytes, Scalar::F64, 0, out))
                .map_err(|refused| Error::Unrepresentable {
                    index: index_of(self.taken + refused.index, self.shape),
                    value: refused.value,
                    kind: self.format.name(),
                })?;
        }
        self.taken += chunk.len();
        Ok(chunk)
    }
}

impl<I: Iterator<Item = f64>> Iterator for Rounded<'_, I> {
    type Item = f64;

    fn next(&mut self) -> Option<f64> {
        if self.chunk.len() == 0 && self.error.is_none() {
            match self.next_chunk() {
                Ok(chunk) => self.chunk = chunk.into_iter(),
                Err(error) => self.error = Some(error),
            }
        }
        self.chunk.next()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::{Layout, Session, Target};

    fn session() -> Session {
        Session::builder().target(Target::Emulator).open().unwrap()
    }

    /// Numbers of many sizes, so that neighbours in a block float disturb each other.
    fn numbers(format: Format) -> impl Iterator<Item = f64> + Clone {
        (0..1009_u32).cycle().map(move |at| match format.is_float() {
            true => f64::from(at * 37 % 101) / 7.0 * (-1.7_f64).powi((at % 9) as i32),
            false => f64::from(at % 251),
        })
    }

    fn held(tensor: &Tensor) -> Vec<f64> {
        read(tensor).flat_map(|piece| Vec::from_iter(piece.unwrap().values())).collect()
    }

    /// What the tensor holds after one plain write of the whole array.
    fn plainly(session: &Session, shape: &[usize], format: Format) -> Vec<f64> {
        let values = numbers(format).take(shape.iter().product()).collect();
        let array = ArrayD::from_shape_vec(shape, values).unwrap();
        let back: ArrayD<f64> = session.tensor(&array, format).unwrap().read().unwrap();
        back.into_raw_vec_and_offset().0
    }

    #[test]
    fn large_tensors_are_written_and_read_as_a_whole_array_would_be() {
        let session = session();
        for (shape, format, layout, pieces) in [
            (&[1100, 1001][..], Format::F32, Layout::Tile, 2),
            (&[3, 40, 10_000], Format::U8, Layout::Row, 2),
            (&[1, 2100, 1001], Format::Bfp8, Layout::Tile, 1),
        ] {
            let tensor = session.zeros_in(shape, format, layout).unwrap();
            write(&tensor, numbers(format)).unwrap();
            assert_eq!(cuts(shape).len(), pieces);
            assert!(held(&tensor) == plainly(&session, shape, format), "{tensor:?}");
        }
    }

    #[test]
    fn a_value_that_the_format_cannot_hold_is_reported_with_its_index() {
        let values = (0..6000).map(|at| if at == 5002 { 0.5 } else { 1.0 });
        let mut rounded = Rounded::new(values, &[6, 1000], Format::U8);
        assert!(rounded.by_ref().count() < 6000);
        assert!(rounded.finish().unwrap_err().to_string().starts_with("element [5, 2] is 0.5"));
    }

    #[test]
    fn rounding_on_the_host_gives_what_a_tensor_holds() {
        let session = session();
        let config = ProptestConfig {
            rng_seed: RngSeed::Fixed(7),
            cases: 60,
            failure_persistence: None,
            ..ProptestConfig::default()
        };
        let shapes = prop_oneof![prop::collection::vec(0..40_usize, 0..3), Just(vec![2, 4200])];
        proptest!(config, |(shape in shapes, format in prop::sample::select(Format::ALL))| {
            let values = numbers(format).take(shape.iter().product());
            let rounded = Vec::from_iter(Rounded::new(values, &shape, format));
            prop_assert_eq!(&rounded, &plainly(&session, &shape, format));
            // Writing what is already rounded changes nothing, and neither does reading it narrow.
            let tensor = session.zeros(&shape, format).unwrap();
            write(&tensor, rounded.iter().copied()).unwrap();
            prop_assert_eq!(held(&tensor), rounded);
        });
    }
}
