//! Fills the padding of tiles with poison, so that a kernel that uses padding gives a wrong result.

use komorebi_emulator::poison;
use komorebi_tile::{FACE, Geometry, Paging, TILE, position};

use super::Tensor;
use crate::{Format, Result};

impl Tensor {
    /// Fills the padding of the pages from `first` on, if the session asks for it.
    pub(super) fn poison_padding(&self, first: u32, geometry: &Geometry) -> Result<()> {
        let (Paging::Tiles { rows: height }, true) = (geometry.paging(), self.chip().poison) else {
            return Ok(());
        };
        let (height, across) = (height as usize, geometry.band_pages());
        let [mut bytes, mut poisoned] = [(); 2].map(|()| vec![0; geometry.page_bytes()]);
        poison::fill(&mut poisoned, geometry.format(), height as u32);
        for page in 0..geometry.pages() {
            let row = page / across % geometry.rows().div_ceil(height) * height;
            let rows = height.min(geometry.rows() - row);
            let columns = TILE.min(geometry.columns() - page % across * TILE);
            if (rows, columns) != (height, TILE) {
                let page = first + page as u32;
                self.fetch_pages(page, &mut bytes)?;
                fill(&mut bytes, &poisoned, geometry.format(), height, (rows, columns));
                self.store_pages(page, &bytes)?;
            }
        }
        Ok(())
    }
}

/// Copies `poisoned` into `tile`, except for the rows and columns that are `used`.
fn fill(tile: &mut [u8], poisoned: &[u8], format: Format, height: usize, used: (usize, usize)) {
    let mut copy = |start: usize, bytes: usize| {
        tile[start..start + bytes].copy_from_slice(&poisoned[start..start + bytes]);
    };
    let places = (0..height).flat_map(|row| (0..TILE).map(move |column| (row, column)));
    for (row, column) in places.filter(|&(row, column)| row >= used.0 || column >= used.1) {
        let place = position(height, row, column);
        if let Some(bytes) = format.element_bytes() {
            copy(place * bytes as usize, bytes as usize);
        } else if column % FACE == 0 {
            // A row of a face shares an exponent, so one that holds values keeps its zeros.
            let row_bytes = if format == Format::Bfp8 { FACE } else { FACE / 2 };
            let exponents = poisoned.len() - 2 * height * row_bytes;
            copy(place / FACE, 1);
            copy(exponents + place / FACE * row_bytes, row_bytes);
        }
    }
}
