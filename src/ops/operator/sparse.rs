//! alpha A without its zeros, and the table from which kernels read it.

use ndarray::ArrayView2;

use crate::{Error, Format, Result, ops::streaming};

/// Rows of terms, each a column and its value, in the order of their columns.
#[derive(Clone, Debug)]
pub(super) struct Sparse {
    pub rows: Vec<Vec<(usize, f64)>>,
    pub columns: usize,
}

impl Sparse {
    /// Each value is alpha times the entry, rounded to the format. With alpha 0, A is not looked at.
    pub fn new(a: ArrayView2<'_, f64>, alpha: f64, format: Format) -> Result<Self> {
        let mut rows = vec![Vec::new(); a.nrows()];
        for ((row, column), &entry) in a.indexed_iter().filter(|_| alpha != 0.0) {
            let what = || format!("entry [{row}, {column}] of alpha A");
            let value = streaming::constant(alpha * entry, format, what)?;
            if value != 0.0 {
                rows[row].push((column, value));
            }
        }
        Ok(Self { rows, columns: a.ncols() })
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.rows.len(), self.columns]
    }

    pub fn terms(&self) -> usize {
        self.rows.iter().map(Vec::len).sum()
    }

    /// The values of `other` as terms in just the places of this one's.
    pub fn refilled(&self, other: &Self) -> Result<Self> {
        if other.shape() != self.shape() {
            let (own, given) = (self.shape(), other.shape());
            return Err(Error::shape(format!(
                "the kernel is for an A of shape {own:?}, and this one has shape {given:?}"
            )));
        }
        let mut refilled = self.clone();
        for (row, (terms, given)) in refilled.rows.iter_mut().zip(&other.rows).enumerate() {
            terms.iter_mut().for_each(|term| term.1 = 0.0);
            for &(column, value) in given {
                let place = terms.binary_search_by_key(&column, |term| term.0).map_err(|_| {
                    Error::shape(format!(
                        "entry [{row}, {column}] of A is not zero, and the kernel has no term \
                         there; make a new plan, from an A that has all the entries you need"
                    ))
                })?;
                terms[place].1 = value;
            }
        }
        Ok(refilled)
    }

    pub fn table_bytes(&self, element_bytes: usize) -> usize {
        let terms = self.terms();
        ((1 + terms) * element_bytes + 4 * (self.rows.len() + terms)).next_multiple_of(64)
    }

    /// As `device-kernels/ops/operator/handlers.h` describes it.
    pub fn table(&self, beta: f64, element_bytes: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        for value in [beta].into_iter().chain(self.rows.iter().flatten().map(|term| term.1)) {
            match element_bytes {
                4 => bytes.extend((value as f32).to_le_bytes()),
                _ => bytes.extend(value.to_le_bytes()),
            }
        }
        let ends = self.rows.iter().scan(0, |end, terms| {
            *end += terms.len();
            Some(*end)
        });
        let words = ends.chain(self.rows.iter().flatten().map(|term| term.0));
        bytes.extend(words.flat_map(|word| (word as u32).to_le_bytes()));
        bytes.resize(self.table_bytes(element_bytes), 0);
        bytes
    }
}
