//! Cores anywhere on the grid, in an order.

use std::{collections::BTreeSet, ops::Range};

use crate::{Error, Grid};

/// Some cores of the grid, in an order: a range, a rectangle or a list. It says where a
/// [launch](crate::ProgramBuilder::place) runs and where a tensor's [shards](crate::Sharding) lie.
///
/// ```
/// use komorebi::{CoreSet, Grid};
///
/// let (square, grid) = (CoreSet::rectangle(1..3, 0..2), Grid::new(12, 10));
/// assert_eq!(square.numbers(grid)?, [1, 2, 13, 14]);
/// assert_eq!(square.by_columns().numbers(grid)?, [1, 13, 2, 14]);
/// assert!(CoreSet::from(119..121).numbers(grid).is_err());
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct CoreSet(Kind);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Kind {
    Range(Range<usize>),
    List(Vec<usize>),
    Rectangle { columns: Range<usize>, rows: Range<usize>, by_columns: bool },
}

impl From<Range<usize>> for CoreSet {
    fn from(cores: Range<usize>) -> Self {
        Self(Kind::Range(cores))
    }
}

impl CoreSet {
    /// The cores in these columns and rows, row by row.
    pub fn rectangle(columns: Range<usize>, rows: Range<usize>) -> Self {
        Self(Kind::Rectangle { columns, rows, by_columns: false })
    }

    /// The cores with these numbers, in this order.
    pub fn list(cores: impl IntoIterator<Item = usize>) -> Self {
        Self(Kind::List(cores.into_iter().collect()))
    }

    /// Orders a rectangle column by column, which is tt-metal's `COL_MAJOR`. Other sets stay as they
    /// are.
    pub fn by_columns(mut self) -> Self {
        if let Kind::Rectangle { by_columns, .. } = &mut self.0 {
            *by_columns = true;
        }
        self
    }

    /// The numbers of its cores.
    ///
    /// # Errors
    /// [`Error::Shape`] if it is empty, has a core twice, or does not fit the grid.
    pub fn numbers(&self, grid: Grid) -> crate::Result<Vec<usize>> {
        let cores = self.on(grid).map_err(Error::shape)?;
        Ok(cores.into_iter().map(|core| core as usize).collect())
    }

    pub(crate) fn range(&self) -> Option<Range<usize>> {
        if let Kind::Range(cores) = &self.0 { Some(cores.clone()) } else { None }
    }

    /// For a rectangle, the number of its lines in its order, and the cores in each.
    pub(crate) fn lines(&self) -> Option<[usize; 2]> {
        let Kind::Rectangle { columns, rows, by_columns } = &self.0 else { return None };
        Some(if *by_columns { [columns.len(), rows.len()] } else { [rows.len(), columns.len()] })
    }

    /// The error says what is wrong with it.
    pub(crate) fn on(&self, grid: Grid) -> Result<Vec<u32>, String> {
        let (all, across) = (grid.cores() as usize, grid.columns as usize);
        let outside =
            |core| format!("there is no core {core}; the grid of {grid} has 0 to {}", all - 1);
        let cores = match &self.0 {
            Kind::Range(cores) if cores.end > all => return Err(outside(cores.end - 1)),
            Kind::Range(cores) => cores.clone().collect(),
            Kind::List(cores) => cores.clone(),
            Kind::Rectangle { columns, rows, by_columns } => {
                if columns.end > across || rows.end > grid.rows as usize {
                    return Err(format!(
                        "columns {columns:?} and rows {rows:?} do not fit the grid of {grid}"
                    ));
                }
                let row = |row| columns.clone().map(move |column| row * across + column);
                let mut cores = Vec::from_iter(rows.clone().flat_map(row));
                if *by_columns {
                    cores.sort_by_key(|core| core % across);
                }
                cores
            }
        };
        let mut seen = BTreeSet::new();
        match cores.iter().find(|&&core| core >= all || !seen.insert(core)) {
            Some(&core) if core >= all => Err(outside(core)),
            Some(core) => Err(format!("core {core} is listed twice; a list has cores' numbers")),
            None if cores.is_empty() => Err("there are no cores; give at least one".into()),
            None => Ok(cores.into_iter().map(|core| core as u32).collect()),
        }
    }
}
