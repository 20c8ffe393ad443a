//! Where the grid and the dispatcher's core lie on the chip.

use std::ops::Range;

use komorebi_device::{DeviceError, Grid};

use crate::chip::Core;

/// The most cores that the runtime can address.
const MAX_CORES: u32 = 128;

/// The grid, in the chip's top left corner, and the dispatcher's core beside it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    pub grid: Grid,
    pub dispatcher: Core,
}

impl Placement {
    /// By default the grid has every column of the chip but the last.
    pub fn new(chip: Grid, wanted: Option<Grid>) -> Result<Self, DeviceError> {
        let columns = chip.columns.saturating_sub(1).min(MAX_CORES / chip.rows.max(1));
        let largest = Grid::new(columns, chip.rows);
        let grid = wanted.unwrap_or(largest);
        let inside = grid.columns <= chip.columns && grid.rows <= chip.rows;
        if !inside || grid == chip || grid.cores() == 0 {
            let reason = format!(
                "a grid of {grid} and one more core for the dispatcher do not fit this device's \
                 {chip} cores; ask for at most {largest}"
            );
            return Err(DeviceError::Unavailable { reason });
        }
        let beside = grid.columns < chip.columns;
        let (x, y) = if beside { (grid.columns, 0) } else { (0, grid.rows) };
        Ok(Self { grid, dispatcher: Core { x, y } })
    }

    /// The logical coordinates of a core of the grid, or of the dispatcher's core.
    pub fn core(&self, number: u32) -> Result<Core, DeviceError> {
        match self.grid.cores() {
            count if number < count => {
                Ok(Core { x: number % self.grid.columns, y: number / self.grid.columns })
            }
            count if number == count => Ok(self.dispatcher),
            _ => {
                let what = format!(
                    "anything on core {number}, which is outside the grid of {}",
                    self.grid
                );
                Err(DeviceError::Unsupported { what })
            }
        }
    }

    pub fn cores(&self, numbers: impl IntoIterator<Item = u32>) -> Result<Vec<Core>, DeviceError> {
        numbers.into_iter().map(|number| self.core(number)).collect()
    }
}

/// The runs of columns whose NoC x are consecutive.
pub(crate) fn panels(noc_x: &[u32]) -> Vec<Range<u32>> {
    let mut end = 0;
    let run = |columns: &[u32]| {
        let start = end;
        end += columns.len() as u32;
        start..end
    };
    noc_x.chunk_by(|left, right| left + 1 == *right).map(run).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dispatcher_is_on_the_chip_and_outside_every_grid_that_is_accepted() {
        let chip = Grid::new(11, 10);
        for (columns, rows) in (0..13).flat_map(|columns| (0..13).map(move |rows| (columns, rows)))
        {
            let fits =
                (1..=11).contains(&columns) && (1..=10).contains(&rows) && columns * rows < 110;
            let placed = Placement::new(chip, Some(Grid::new(columns, rows)));
            assert_eq!(placed.is_ok(), fits, "{columns}x{rows}");
            if let Ok(placed) = placed {
                let Core { x, y } = placed.core(columns * rows).unwrap();
                assert!(x < 11 && y < 10 && (x >= columns || y >= rows));
                assert!(placed.core(columns * rows + 1).is_err());
            }
        }
    }

    #[test]
    fn the_default_grid_leaves_a_column_and_stays_addressable() {
        let default = |columns| Placement::new(Grid::new(columns, 10), None).unwrap().grid;
        assert_eq!([11, 13, 14].map(default), [10, 12, 12].map(|columns| Grid::new(columns, 10)));
    }

    #[test]
    fn a_gap_in_the_noc_ends_a_panel() {
        assert_eq!(panels(&[1, 2, 3, 4, 5, 6, 7, 10, 11]), [0..7, 7..9]);
    }
}
