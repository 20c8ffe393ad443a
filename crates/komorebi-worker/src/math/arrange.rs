//! Moving a tile's elements about, and what the packer does to them on their way out.

use komorebi_tile::{FACE, TILE, position};

use super::{Broadcast, ReduceDim, Tile};

impl Tile {
    /// Exchanges the two faces off the diagonal, or transposes each face, or both.
    pub fn turn(&mut self, of_faces: bool, within_faces: bool) {
        let old = self.0;
        for (at, value) in self.0.iter_mut().enumerate() {
            let (row, column) = (at / TILE, at % TILE);
            let order = |swap, a, b| if swap { (b, a) } else { (a, b) };
            let face = order(of_faces, row / FACE, column / FACE);
            let inner = order(within_faces, row % FACE, column % FACE);
            *value = old[(face.0 * FACE + inner.0) * TILE + face.1 * FACE + inner.1];
        }
    }

    /// Repeats its first row, column or element.
    pub fn repeat(&mut self, broadcast: Broadcast) {
        let rows = self.rows_mut();
        match broadcast {
            Broadcast::None => {}
            Broadcast::Row => rows.fill(rows[0]),
            Broadcast::Column => rows.iter_mut().for_each(|row| *row = [row[0]; TILE]),
            Broadcast::Scalar => rows.fill([rows[0][0]; TILE]),
        }
    }

    /// The packer's edge mask: zeroes all but the results of a reduction.
    pub fn keep_edge(&mut self, dim: ReduceDim) {
        let rows = if dim == ReduceDim::Row { TILE } else { 1 };
        let columns = if dim == ReduceDim::Column { TILE } else { 1 };
        for (index, row) in self.rows_mut().iter_mut().enumerate() {
            row[if index < rows { columns } else { 0 }..].fill(0.0);
        }
    }

    /// The packer's ReLU: what is at most `low` becomes zero, and nothing stays above `high`.
    pub fn rectify(&mut self, low: f32, high: f32) {
        for value in &mut self.0 {
            let capped = if *value > high { high } else { *value };
            *value = if *value <= low { 0.0 } else { capped };
        }
    }
}

/// For each row of a face: where it starts in a page, and where among rows that are `stride` bytes
/// apart. Each is `FACE * element` bytes long.
pub fn face_rows(rows: u32, element: u32, stride: u32) -> impl Iterator<Item = (usize, usize)> {
    let (rows, element, stride) = (rows as usize, element as usize, stride as usize);
    (0..2 * rows).map(move |index| {
        let (row, column) = (index / 2, index % 2 * FACE);
        (position(rows, row, column) * element, row * stride + column * element)
    })
}
