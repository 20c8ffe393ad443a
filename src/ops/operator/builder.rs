//! Describing an operator.

use ndarray::{AsArray, Ix2};

use super::{
    plan::Operator,
    problem::{OperatorLaunch, Problem},
    sparse::{Entries, Sparse},
};
use crate::{
    Element, Error, Format, Result, Session,
    ops::{
        Candidate, formats,
        resources::Resources,
        skeleton::{self, Planned},
    },
};

/// The matrix and the settings of an [`Operator`].
#[derive(Clone, Debug)]
#[must_use]
pub struct OperatorBuilder {
    a: Entries,
    n: usize,
    alpha: f64,
    beta: f64,
    format: Format,
    panels: bool,
    bakes_columns: bool,
    a_in_buffer: bool,
    cores: Option<usize>,
}

impl Operator {
    /// Starts a plan for a matrix of f32 or f64, with any strides. Unless it is baked in, `n` only
    /// guides the choice of cores and the tuner. Any length may be 0.
    pub fn builder<'a, T: Element + Into<f64>>(
        a: impl AsArray<'a, T, Ix2>,
        n: usize,
    ) -> OperatorBuilder {
        let format = if size_of::<T>() == 8 { Format::F64 } else { Format::F32 };
        OperatorBuilder::new(Entries::of(a.into()), n, format)
    }

    /// The same for a sparse matrix of this shape, from its `(row, column, value)` in any order.
    /// Duplicate entries are summed, and the format is f64 unless it is set.
    ///
    /// ```
    /// use komorebi::{Session, ops::Operator};
    ///
    /// let builder = Operator::from_entries([2, 3], [(1, 2, -1.0), (0, 0, 2.0)], 1000);
    /// assert_eq!(builder.plan(&Session::open()?)?.metadata().entries, 2);
    /// # Ok::<(), komorebi::Error>(())
    /// ```
    pub fn from_entries(
        shape: [usize; 2],
        entries: impl IntoIterator<Item = (usize, usize, f64)>,
        n: usize,
    ) -> OperatorBuilder {
        OperatorBuilder::new(Entries::new(shape, entries), n, Format::F64)
    }
}

impl OperatorBuilder {
    fn new(a: Entries, n: usize, format: Format) -> Self {
        Self {
            a,
            n,
            alpha: 1.0,
            beta: 0.0,
            format,
            panels: false,
            bakes_columns: false,
            a_in_buffer: false,
            cores: None,
        }
    }

    /// Multiplies A. The default is 1, and with 0 B is never read.
    pub fn alpha(self, alpha: f64) -> Self {
        Self { alpha, ..self }
    }

    /// Multiplies the old C. The default is 0, and then C is never read.
    pub fn beta(self, beta: f64) -> Self {
        Self { beta, ..self }
    }

    /// The format of B, C and the arithmetic: f32 or f64. The default is that of A's elements.
    pub fn format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// Keeps B and C as panels and not as rows, so that kernels stream through memory. That is the
    /// quicker layout, but it needs vectors and has no views. See [`Operator::upload`].
    pub fn panels(self, panels: bool) -> Self {
        Self { panels, ..self }
    }

    /// Compiles n into the kernel. Commands for any other number of columns are then refused.
    pub fn bake_columns(self, bakes_columns: bool) -> Self {
        Self { bakes_columns, ..self }
    }

    /// Offers only candidates that read A from a buffer, as [`Operator::with_matrix`] needs.
    pub fn a_in_buffer(self, a_in_buffer: bool) -> Self {
        Self { a_in_buffer, ..self }
    }

    /// How many cores share the work. By default the candidates differ in that too.
    pub fn cores(self, cores: usize) -> Self {
        Self { cores: Some(cores), ..self }
    }

    /// The ways to run it on a session, the best guess first. The list is empty if the target lacks
    /// the format or A is too large, and you should then use a [`Matmul`](crate::ops::Matmul).
    pub fn candidates(&self, session: &Session) -> Result<Vec<Candidate<OperatorLaunch>>> {
        let resources = Resources::of(session);
        self.cores.map_or(Ok(()), |cores| skeleton::check_cores(&resources, cores))?;
        let offers = skeleton::offers(&self.problem()?, resources, self.cores);
        Ok(offers.map(|(_, candidates)| candidates).unwrap_or_default())
    }

    /// Makes the plan, with the best guess chosen.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if there are no [`candidates`](Self::candidates).
    pub fn plan(&self, session: &Session) -> Result<Operator> {
        Operator::new(Planned::new(session, self.problem()?, self.cores)?)
    }

    fn problem(&self) -> Result<Problem> {
        let Self { n, alpha, format, panels, bakes_columns, a_in_buffer, .. } = *self;
        formats::check_f32_or_f64("an operator", format)?;
        formats::scalar("alpha", alpha, Format::F64)?;
        let beta = formats::scalar("beta", self.beta, format)?;
        let a = Sparse::new(&self.a, alpha, format)?;
        let problem = Problem { a, n, beta, alpha, format, panels, bakes_columns, a_in_buffer };
        if u32::try_from(problem.row_bytes(n)).is_err() {
            return Err(Error::shape(format!(
                "{n} columns of {format} make a row of 4 GiB or more; apply the operator in parts"
            )));
        }
        Ok(problem)
    }
}
