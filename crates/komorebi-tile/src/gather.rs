//! Moves elements, unconverted, between a host array's order and a page's.

use crate::{
    FACE, TILE,
    isa::{self, Isa},
    position,
};

/// A rectangle of a host array. Positions and strides count elements.
#[derive(Clone, Copy)]
pub(crate) struct Patch<'a> {
    pub bytes: &'a [u8],
    pub element_bytes: usize,
    pub start: usize,
    pub row_stride: isize,
    pub column_stride: isize,
    pub rows: usize,
    pub columns: usize,
}

/// How far ahead of the tile in hand memory is asked for. A tile touches 32 distant rows, which is
/// more streams than the processor follows by itself.
const AHEAD: usize = 256;

impl<'a> Patch<'a> {
    /// The byte at which an element starts.
    #[inline(always)]
    pub fn at(&self, row: usize, column: usize) -> usize {
        let step = row as isize * self.row_stride + column as isize * self.column_stride;
        self.start.wrapping_add_signed(step) * self.element_bytes
    }

    pub fn element(&self, row: usize, column: usize) -> &'a [u8] {
        &self.bytes[self.at(row, column)..][..self.element_bytes]
    }

    /// Fills `out` with the first row's elements from `column` on.
    pub fn gather_row(&self, column: usize, out: &mut [u8]) {
        fn sized<const N: usize>(patch: &Patch, column: usize, out: &mut [u8]) {
            for (index, element) in out.as_chunks_mut::<N>().0.iter_mut().enumerate() {
                element.copy_from_slice(&patch.bytes[patch.at(0, column + index)..][..N]);
            }
        }
        match self.element_bytes {
            1 => sized::<1>(self, column, out),
            2 => sized::<2>(self, column, out),
            4 => sized::<4>(self, column, out),
            _ => sized::<8>(self, column, out),
        }
    }

    /// Fills `out`, a tile of `height` rows, with this patch and zeros.
    pub fn gather_tile(&self, height: usize, out: &mut [u8]) {
        if self.rows < height || self.columns < TILE {
            out.fill(0);
        }
        match self.element_bytes {
            1 => self.gather_sized::<1>(height, out),
            2 => self.gather_sized::<2>(height, out),
            4 => self.gather_sized::<4>(height, out),
            _ => self.gather_sized::<8>(height, out),
        }
    }

    fn gather_sized<const N: usize>(&self, height: usize, out: &mut [u8]) {
        if self.column_stride == 1 {
            for row in 0..self.rows {
                let line = &self.bytes[self.at(row, 0)..][..self.columns * N];
                isa::prefetch(line.as_ptr().wrapping_add(AHEAD), TILE * N);
                let (left, right) = line.split_at(line.len().min(FACE * N));
                copy_face_row::<N>(left, &mut out[position(height, row, 0) * N..]);
                copy_face_row::<N>(right, &mut out[position(height, row, FACE) * N..]);
            }
            return;
        }
        let transposed = (self.rows, self.columns, self.row_stride) == (TILE, TILE, 1);
        if transposed
            && Isa::active() != Isa::Portable
            && isa::transpose_tile(self.bytes, self.at(0, 0), self.column_stride * N as isize, out)
        {
            return;
        }
        for row in 0..self.rows {
            for column in 0..self.columns {
                out[position(height, row, column) * N..][..N]
                    .copy_from_slice(&self.bytes[self.at(row, column)..][..N]);
            }
        }
    }
}

/// Copies up to 16 elements, with a constant length in the common case.
#[inline(always)]
fn copy_face_row<const N: usize>(from: &[u8], to: &mut [u8]) {
    if from.len() == FACE * N {
        to[..FACE * N].copy_from_slice(&from[..FACE * N]);
    } else {
        to[..from.len()].copy_from_slice(from);
    }
}

/// Copies the top left `rows` x `columns` of a tile to rows of `out` that are `stride` elements
/// apart.
pub(crate) fn scatter_tile(
    tile: &[u8],
    height: usize,
    element_bytes: usize,
    (rows, columns): (usize, usize),
    stride: usize,
    out: &mut [u8],
) {
    fn sized<const N: usize>(
        tile: &[u8],
        [height, rows, columns, stride]: [usize; 4],
        out: &mut [u8],
    ) {
        let left = columns.min(FACE);
        for row in 0..rows {
            let line = &mut out[row * stride * N..][..columns * N];
            isa::prefetch(line.as_ptr().wrapping_add(AHEAD), TILE * N);
            copy_face_row::<N>(&tile[position(height, row, 0) * N..][..left * N], line);
            let right = &tile[position(height, row, FACE) * N..][..(columns - left) * N];
            copy_face_row::<N>(right, &mut line[left * N..]);
        }
    }
    let sizes = [height, rows, columns, stride];
    match element_bytes {
        1 => sized::<1>(tile, sizes, out),
        2 => sized::<2>(tile, sizes, out),
        4 => sized::<4>(tile, sizes, out),
        _ => sized::<8>(tile, sizes, out),
    }
}
