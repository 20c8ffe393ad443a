//! alpha A without its zeros, and the table from which kernels read it.

use ndarray::ArrayView2;

use crate::{Element, Error, Format, Result, ops::formats};

/// The longest side of A. It is far beyond what L1 can hold, and bounds the host's memory.
const MAX_SIDE: usize = 1 << 20;

/// A as it was given: its `(row, column, value)` in row-major order, without duplicates.
#[derive(Clone, Debug)]
pub struct Entries {
    shape: [usize; 2],
    entries: Vec<(usize, usize, f64)>,
}

impl Entries {
    pub fn new(shape: [usize; 2], entries: impl IntoIterator<Item = (usize, usize, f64)>) -> Self {
        // A shape that will be refused may have more entries than there is memory.
        let wanted = if shape.iter().all(|&side| side <= MAX_SIDE) { usize::MAX } else { 0 };
        let mut entries = Vec::from_iter(entries.into_iter().take(wanted));
        entries.sort_by_key(|&(row, column, _)| (row, column));
        entries.dedup_by(|next, kept| {
            let same_place = (next.0, next.1) == (kept.0, kept.1);
            kept.2 += if same_place { next.2 } else { 0.0 };
            same_place
        });
        Self { shape, entries }
    }

    pub fn of<T: Element + Into<f64>>(a: ArrayView2<'_, T>) -> Self {
        let entries = a.indexed_iter().map(|((row, column), &value)| (row, column, value.into()));
        Self::new(a.dim().into(), entries.filter(|entry| entry.2 != 0.0))
    }
}

/// Rows of terms, each a column and its value, in the order of their columns.
#[derive(Clone, Debug)]
pub struct Sparse {
    pub rows: Vec<Vec<(usize, f64)>>,
    pub columns: usize,
}

impl Sparse {
    /// Each value is alpha times the entry, rounded to the format. With alpha 0, A is not looked
    /// at.
    pub fn new(a: &Entries, alpha: f64, format: Format) -> Result<Self> {
        let Entries { shape: shape @ [m, k], ref entries } = *a;
        if m.max(k) > MAX_SIDE {
            return Err(Error::shape(format!(
                "A has shape {shape:?}, which does not fit in L1; a side is at most 2^20, so use a Matmul"
            )));
        } else if let Some((row, column, _)) = entries.iter().find(|it| it.0 >= m || it.1 >= k) {
            return Err(Error::shape(format!(
                "A of shape {shape:?} has no entry [{row}, {column}]"
            )));
        }
        let mut rows = vec![Vec::new(); m];
        for entries in entries.chunk_by(|a, b| a.0 == b.0).filter(|_| alpha != 0.0) {
            let values = formats::constants("alpha A", entries, alpha, format)?;
            let terms = entries.iter().map(|entry| entry.1).zip(values);
            rows[entries[0].0] = terms.filter(|term| term.1 != 0.0).collect();
        }
        Ok(Self { rows, columns: k })
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.rows.len(), self.columns]
    }

    pub fn terms(&self) -> usize {
        self.rows.iter().map(Vec::len).sum()
    }

    /// The values of `other` as terms with this matrix's sparsity pattern.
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
