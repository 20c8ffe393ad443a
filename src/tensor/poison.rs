//! Poison in the padding of tiles, so that a kernel which lets padding into its result shows it.

use komorebi_emulator::POISON;
use komorebi_tile::{FACE, Geometry, Paging, TILE, position};

use super::Tensor;
use crate::Result;

impl Tensor {
    /// Fills the padding of the pages from `first` on, if the session asks for it.
    pub(super) fn poison_padding(&self, first: u32, geometry: &Geometry) -> Result<()> {
        let (machine, allocation) = (&self.0.machine, &self.0.allocation);
        let (Paging::Tiles { rows: height }, true) = (geometry.paging(), machine.poison) else {
            return Ok(());
        };
        let (height, across) = (height as usize, geometry.band_pages());
        let mut bytes = vec![0; geometry.page_bytes()];
        for page in 0..geometry.pages() {
            let row = page / across % geometry.rows().div_ceil(height) * height;
            let rows = height.min(geometry.rows() - row);
            let columns = TILE.min(geometry.columns() - page % across * TILE);
            if (rows, columns) != (height, TILE) {
                let page = first + page as u32;
                machine.lift(allocation.read(&*machine.device, page, &mut bytes))?;
                fill(&mut bytes, geometry, height, (rows, columns));
                machine.lift(allocation.write(&*machine.device, page, &bytes))?;
            }
        }
        Ok(())
    }
}

/// Poisons all of a tile but its first rows and columns.
fn fill(tile: &mut [u8], geometry: &Geometry, height: usize, (rows, columns): (usize, usize)) {
    let format = geometry.format();
    let places = (0..height).flat_map(|row| (0..TILE).map(move |column| (row, column)));
    for (row, column) in places.filter(|&(row, column)| row >= rows || column >= columns) {
        let place = position(height, row, column);
        if let Some(bytes) = format.element_bytes() {
            tile[place * bytes as usize..][..bytes as usize].fill(POISON);
        } else if column % FACE == 0 {
            // A row of a face shares an exponent, so one that holds values keeps its zeros.
            let row_bytes = if format == crate::Format::Bfp8 { FACE } else { FACE / 2 };
            let exponents = tile.len() - 2 * height * row_bytes;
            tile[place / FACE] = POISON;
            tile[exponents + place / FACE * row_bytes..][..row_bytes].fill(POISON);
        }
    }
}
