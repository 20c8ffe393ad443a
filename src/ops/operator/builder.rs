//! Describing an operator.

use std::sync::Arc;

use super::{
    Operator, OperatorLaunch, Problem,
    sparse::{Entries, Sparse},
};
use crate::{
    Error, Format, Result, Session,
    ops::{Candidate, check_cores, checks, streaming},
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

impl OperatorBuilder {
    pub(super) fn new(a: Entries, n: usize, format: Format) -> Self {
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

    /// The ways to run it on a session, the best guess first. None is an answer too: the target lacks
    /// the format or A is too large, and a [`Matmul`](crate::ops::Matmul) is the way.
    pub fn candidates(&self, session: &Session) -> Result<Vec<Candidate<OperatorLaunch>>> {
        Ok(self.problem(session)?.candidates(session))
    }

    /// Makes the plan, with the best guess chosen.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if there are no [`candidates`](Self::candidates).
    pub fn plan(&self, session: &Session) -> Result<Operator> {
        let problem = self.problem(session)?;
        let first = problem.candidates(session).into_iter().next();
        let first = first.ok_or_else(|| problem.unsupported(session))?;
        Operator::new(session, Arc::new(problem), first, None)
    }

    fn problem(&self, session: &Session) -> Result<Problem> {
        let Self { n, alpha, format, panels, bakes_columns, a_in_buffer, cores, .. } = *self;
        let element_bytes = streaming::element_bytes("an operator", format)?;
        cores.map_or(Ok(()), |cores| check_cores(session, cores))?;
        checks::scalar("alpha", alpha, Format::F64)?;
        let beta = checks::scalar("beta", self.beta, format)?;
        let a = Sparse::new(&self.a, alpha, format)?;
        let problem = Problem {
            a,
            n,
            alpha,
            beta,
            format,
            element_bytes,
            panels,
            bakes_columns,
            a_in_buffer,
            cores,
        };
        if u32::try_from(problem.row_bytes(n)).is_err() {
            return Err(Error::shape(format!(
                "{n} columns of {format} make a row of 4 GiB or more; apply the operator in parts"
            )));
        }
        Ok(problem)
    }
}
