//! The public type of an operator.

use std::sync::Arc;

use ndarray::{Array2, AsArray, Ix2};
use serde::{Deserialize, Serialize};

use super::{
    launch::kernel,
    operands::View,
    problem::{OperatorLaunch, OperatorMethod, Problem},
    source,
    sparse::{Entries, Sparse},
};
use crate::{
    Command, Element, Error, Format, Layout, Result, Tensor,
    base::version::Version,
    ops::{Candidate, Plan, checks, skeleton::Planned},
};

/// A plan for C = alpha A B + beta C in true f32 or f64, where A is a small constant `m` x `k`
/// matrix, B is `k` x `n`, and `n` is large. Zeros of A cost nothing.
///
/// B and C are tensors in [`Layout::Row`], or [`View`]s of them.
///
/// ```
/// use komorebi::{Session, ndarray::{Array2, array}, ops::Operator};
///
/// let session = Session::open()?;
/// let difference = Operator::builder(&array![[-1.0_f32, 1.0]], 3).plan(&session)?;
/// let b = difference.upload(&array![[1.0, 2.0, 3.0], [1.5, 4.0, 9.0]])?;
/// let c: Array2<f32> = difference.download(&difference.run(&b)?)?;
/// assert_eq!(c, array![[0.5, 2.0, 6.0]]);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Operator {
    pub(super) planned: Planned<Problem>,
    /// A and beta, for the candidates that do not have them in their code.
    table: Tensor,
}

/// What an [`Operator`]'s kernel computes and how it is launched, as plain data.
///
/// ```
/// use komorebi::{Session, ndarray::array, ops::Operator};
///
/// let plan = Operator::builder(&array![[2.0_f32, 0.0, 1.0]], 1000).beta(1.0).plan(&Session::open()?)?;
/// let metadata = plan.metadata();
/// assert_eq!((metadata.shape, metadata.entries, metadata.reads_c), ([1, 3], 2, true));
/// println!("{:?} on {} cores", metadata.candidate.launch.method, metadata.candidate.cores);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OperatorMetadata {
    version: Version<1>,
    /// The shape of A.
    pub shape: [usize; 2],
    /// The entries of A that the kernel has a term for.
    pub entries: usize,
    /// The format's name.
    pub format: String,
    /// Whether B and C are panels.
    pub panels: bool,
    /// Whether the old C is read.
    pub reads_c: bool,
    /// The number of columns, if that is baked in.
    pub columns: Option<usize>,
    /// The size of the buffer that holds A, or 0 if A is baked in.
    pub table_bytes: usize,
    /// The columns of an item. `n` columns make `ceil(n / item_columns)` items for the cores to
    /// share.
    pub item_columns: usize,
    /// The kernel, the cores and the buffers.
    pub candidate: Candidate<OperatorLaunch>,
}

impl Operator {
    pub(super) fn new(planned: Planned<Problem>) -> Result<Self> {
        let Planned { session, op: problem, .. } = &planned;
        let bytes = problem.a.table(problem.beta, problem.element_bytes());
        let table = session.zeros_in([1, bytes.len() / 4], Format::U32, Layout::Row)?;
        table.write_pages(0, &bytes)?;
        Ok(Self { planned, table })
    }

    /// The plan for another A, which shares this one's program, alpha and beta. So one loaded
    /// kernel serves every operator of a pattern.
    ///
    /// # Errors
    /// [`Error::Shape`] if the shape differs, if the new A has an entry where the old has none, or
    /// if the chosen candidate has A baked in; see
    /// [`OperatorBuilder::a_in_buffer`](super::OperatorBuilder::a_in_buffer).
    pub fn with_matrix<'a, T: Element + Into<f64>>(
        &self,
        a: impl AsArray<'a, T, Ix2>,
    ) -> Result<Self> {
        if self.planned.candidate.launch.method == OperatorMethod::Unrolled {
            return Err(Error::shape(
                "this kernel has the values of A baked in; plan with `a_in_buffer(true)`",
            ));
        }
        let old = &*self.planned.op;
        let given = Sparse::new(&Entries::of(a.into()), old.alpha, old.format)?;
        let mut planned = self.planned.clone();
        planned.op = Arc::new(Problem { a: old.a.refilled(&given)?, ..old.clone() });
        Self::new(planned)
    }

    /// The C++ of the chosen compute kernel.
    pub fn source(&self) -> String {
        let Planned { op, resources, candidate: Candidate { launch, .. }, .. } = &self.planned;
        source::compute(op, launch, op.cut(resources, launch))
    }

    /// Describes the chosen kernel.
    pub fn metadata(&self) -> OperatorMetadata {
        let (problem, launch) = (&*self.planned.op, self.planned.candidate.launch);
        OperatorMetadata {
            version: Version,
            shape: problem.a.shape(),
            entries: problem.a.terms(),
            format: problem.format.name().into(),
            panels: problem.panels,
            reads_c: problem.beta != 0.0,
            columns: problem.bakes_columns.then_some(problem.n),
            table_bytes: problem.table_bytes(launch.method),
            item_columns: launch.item_bytes / problem.element_bytes(),
            candidate: self.planned.candidate.clone(),
        }
    }

    /// Puts a B or a C on the device, in the plan's format and layout. All operators that agree in
    /// those two can use it, and any other refuses it.
    pub fn upload<'a, T: Element>(&self, matrix: impl AsArray<'a, T, Ix2>) -> Result<Tensor> {
        let (matrix, format) = (matrix.into(), self.planned.op.format);
        let tensor = match self.planned.op.panels {
            true => self
                .planned
                .session
                .tensor_in(&self.planned.op.to_panels(matrix)?, format, Layout::Row)
                .map_err(|error| checks::locate_in(error, matrix.into_dyn()))?,
            false => self.planned.session.tensor_in(matrix, format, Layout::Row)?,
        };
        Ok(tensor.packed_as(self.planned.op.packing(matrix.dim().into())))
    }

    /// Reads a B or a C back.
    pub fn download<T: Element>(&self, tensor: &Tensor) -> Result<Array2<T>> {
        let shape = self.planned.op.place("the operand", tensor.into())?.shape;
        let stored = tensor.read()?;
        Ok(if self.planned.op.panels { self.planned.op.to_matrix(&stored, shape) } else { stored })
    }

    /// Makes a tensor of zeros for a C of the plan's `n` columns.
    pub fn output(&self) -> Result<Tensor> {
        self.planned.output()
    }

    /// The command that sets `c` to alpha A `b` + beta `c`. Each is a `&Tensor` or a [`View`].
    /// It is exclusive, and waits for the earlier commands that its tensors conflict with.
    pub fn command(&self, b: impl Into<View>, c: impl Into<View>) -> Result<Command> {
        let problem = &*self.planned.op;
        let (b, c) = (problem.place("B", b.into())?, problem.place("C", c.into())?);
        let (a @ [m, k], n) = (problem.a.shape(), b.shape[1]);
        let mismatch = if b.shape[0] != k {
            format!("A has shape {a:?} and B {:?}; B needs {k} rows", b.shape)
        } else if c.shape != [m, n] {
            format!("A B has shape {:?}, and C {:?}", [m, n], c.shape)
        } else if problem.bakes_columns && n != problem.n {
            format!("the kernel has {} columns baked in, and B has shape {:?}", problem.n, b.shape)
        } else if b.overlaps(&c) {
            "C would be overwritten while it is read as B; give it a place of its own".into()
        } else if let Ok(row_bytes) = u32::try_from(problem.row_bytes(n)) {
            // With no rows there is nothing to write, so the command uses the handler that does
            // nothing.
            if m == 0 {
                return Ok(self.planned.command(Command::new(0)));
            }
            let [b_corner, c_corner] = [&b, &c].map(|it| it.corner(problem.element_bytes()));
            let old = if problem.beta != 0.0 || !c.is_whole_tensor() { &c } else { &b };
            let (b, c, old, table) = (&b.tensor, &c.tensor, &old.tensor, &self.table);
            let apply = kernel::Apply { b, table, c, old, b_corner, c_corner, row_bytes };
            return Ok(self.planned.command(apply));
        } else {
            format!("B's {n} columns make a row of 4 GiB or more; apply the operator in parts")
        };
        Err(Error::shape(mismatch))
    }

    /// Applies the operator to `b` and a C of zeros, and waits. The program stays loaded.
    pub fn run(&self, b: impl Into<View>) -> Result<Tensor> {
        let b = b.into();
        let n = self.planned.op.place("B", b.clone())?.shape[1];
        let c = self.planned.op.output_for(n).zeros(self.session())?;
        self.run_into(b, &c)?;
        Ok(c)
    }

    /// The same, for a C that you give.
    pub fn run_into(&self, b: impl Into<View>, c: impl Into<View>) -> Result<()> {
        self.execute([self.command(b, c)?])
    }
}
