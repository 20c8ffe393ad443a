//! The public type of a product of two tensors.

use std::time::Duration;

use ndarray::Axis;

use super::{
    problem::{Blocking, Problem},
    reference,
};
use crate::{
    Command, Error, Fidelity, Format, Layout, Program, Result, Session, Tensor,
    ops::{
        Plan, Trial,
        checks::{check_operand, tile_height, tile_layout},
        plan::Reference,
        skeleton::{Planned, plan_methods},
    },
};

/// A plan for C = alpha A B + beta C, where A is `m` x `k` and B is `k` x `n`.
///
/// The precision follows the operands: f32 and f64 are multiplied in true f32 and f64, which needs
/// [`Capability::Vectors`](crate::Capability::Vectors). A narrower format,
/// [`tf32`](MatmulBuilder::tf32) or a [`fidelity`](MatmulBuilder::fidelity) picks the matrix unit,
/// which keeps its sums in f32.
///
/// All three are tiled tensors or views of them, whose padding is ignored.
///
/// ```
/// use komorebi::{Format, Session, ndarray::{Array2, array}, ops::Matmul};
///
/// let session = Session::open()?;
/// let a = session.tensor(&array![[1.0, 2.0], [3.0, 4.0]], Format::Bf16)?;
/// let b = session.tensor(&array![[5.0], [6.0]], Format::Bf16)?;
/// let c: Array2<f32> = Matmul::builder(2, 2, 1).plan(&session)?.run(&a, &b)?.read()?;
/// assert_eq!(c, array![[17.0], [39.0]]);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Matmul {
    planned: Planned<Problem>,
}

/// The shapes and settings of a [`Matmul`].
#[derive(Clone, Debug)]
#[must_use]
pub struct MatmulBuilder {
    problem: Problem,
    output: Option<Format>,
    layouts: [Layout; 3],
    cores: Option<usize>,
}

impl MatmulBuilder {
    /// The format of A and B: bf16 (the default), f32, f64, bfp8 or bfp4.
    pub fn format(self, format: Format) -> Self {
        self.formats(format, format)
    }

    /// The same, when A and B differ. The narrower one picks the matrix unit.
    pub fn formats(mut self, a: Format, b: Format) -> Self {
        (self.problem.left, self.problem.right) = (a, b);
        self
    }

    /// The format of C. The default is f64 or f32 if an operand has that, and otherwise bf16.
    pub fn output_format(self, format: Format) -> Self {
        Self { output: Some(format), ..self }
    }

    /// Multiplies f32 operands on the matrix unit, which uses their top 11 bits. This is the f32
    /// product that a card can run, and that has a modelled time.
    pub fn tf32(mut self) -> Self {
        self.problem.fidelity.get_or_insert_default();
        self
    }

    /// Picks the matrix unit, with this fidelity. Its default is [`Fidelity::HiFi4`].
    pub fn fidelity(mut self, fidelity: Fidelity) -> Self {
        self.problem.fidelity = Some(fidelity);
        self
    }

    /// The default is 1. With 0, A and B are never read.
    pub fn alpha(mut self, alpha: impl Into<f64>) -> Self {
        self.problem.alpha = alpha.into();
        self
    }

    /// The default is 0, with which C is never read.
    pub fn beta(mut self, beta: impl Into<f64>) -> Self {
        self.problem.beta = beta.into();
        self
    }

    /// The layouts of A, B and C. The default is [`Layout::Tile`]. In true f32 and f64, a tensor of
    /// up to 16 rows may have short tiles that hold all its rows, and so needs less padding.
    pub fn layouts(self, layouts: [Layout; 3]) -> Self {
        Self { layouts, ..self }
    }

    /// Whether the tensor holds A transposed, as `k` x `m`.
    pub fn transpose_a(mut self, on: bool) -> Self {
        self.problem.transposes[0] = on;
        self
    }

    /// Whether the tensor holds B transposed, as `n` x `k`.
    pub fn transpose_b(mut self, on: bool) -> Self {
        self.problem.transposes[1] = on;
        self
    }

    /// Makes C `[count, m, n]`. A and B then each have that first axis too, or are one matrix that
    /// all the products share.
    pub fn batches(mut self, count: usize) -> Self {
        self.problem.batches = Some(count);
        self
    }

    /// How many cores its program takes. By default that is the candidate's choice.
    pub fn cores(self, cores: usize) -> Self {
        Self { cores: Some(cores), ..self }
    }

    /// Makes the plan for a session's grid and L1, with the candidate that should be quickest on
    /// its target. On the emulator that is by wall-clock time, not by modelled time.
    pub fn plan(self, session: &Session) -> Result<Matmul> {
        let operands = [self.problem.left, self.problem.right];
        let widest = [Format::F64, Format::F32].into_iter().find(|wide| operands.contains(wide));
        let output = self.output.or(widest).unwrap_or(Format::Bf16);
        let mut problem = Problem { output, ..self.problem };
        for (index, (name, [rows, _])) in stored_shapes(&problem).into_iter().enumerate() {
            let layout = self.layouts[index];
            problem.heights[index] = tile_height(name, rows, layout)?;
            if layout != Layout::Tile && !problem.uses_vectors() {
                return Err(Error::shape(format!(
                    "{name} is in `Layout::{layout:?}`, and a matmul on the matrix unit takes \
                     `Layout::Tile`; for a few rows of A, use a `Gemv`"
                )));
            }
        }
        Ok(Matmul { planned: Planned::new(session, problem.checked()?, self.cores)? })
    }
}

/// The name of each operand, and the rows and columns of one of its matrices as it is stored.
fn stored_shapes(
    &Problem { m, k, n, transposes: [a, b], .. }: &Problem,
) -> [(&'static str, [usize; 2]); 3] {
    [("A", if a { [k, m] } else { [m, k] }), ("B", if b { [n, k] } else { [k, n] }), ("C", [m, n])]
}

impl Matmul {
    /// Starts a plan for these lengths, any of which may be 0.
    pub fn builder(m: usize, k: usize, n: usize) -> MatmulBuilder {
        let problem = Problem::new("matmul", [m, k, n]);
        MatmulBuilder { problem, output: None, layouts: [Layout::Tile; 3], cores: None }
    }

    /// Starts a plan for the product of these two, with their lengths, formats, layouts and
    /// batches.
    pub fn of(a: &Tensor, b: &Tensor) -> Result<MatmulBuilder> {
        let refuse = |why: &str| {
            let (a, b) = (a.shape(), b.shape());
            Err(Error::shape(format!("A of shape {a:?} cannot multiply B of shape {b:?}: {why}")))
        };
        let (&[ref a_batch @ .., m, k], &[ref b_batch @ .., b_rows, n]) = (a.shape(), b.shape())
        else {
            return refuse("each needs two axes, or three for a batch");
        };
        let builder = Self::builder(m, k, n).formats(a.format(), b.format());
        let builder = builder.layouts([a.layout(), b.layout(), Layout::Tile]);
        match (a_batch, b_batch) {
            _ if k != b_rows => refuse("A needs as many columns as B has rows"),
            ([], []) => Ok(builder),
            (&[count], []) | ([], &[count]) => Ok(builder.batches(count)),
            (&[count], &[same]) if count == same => Ok(builder.batches(count)),
            _ => refuse("a batch is one first axis, of the same length in both"),
        }
    }

    /// The plan for other lengths, with the same settings and cores and on this plan's own program.
    /// Nothing is compiled or loaded for it, and no core switches between the commands of the two.
    ///
    /// Its candidates are those that fit that program's buffers, so start from the largest shape.
    ///
    /// ```
    /// use komorebi::{Format, Session, ops::{Matmul, Plan}};
    ///
    /// let session = Session::open()?;
    /// let first = Matmul::builder(64, 96, 128).plan(&session)?;
    /// let second = first.with_shape(64, 128, 10)?;
    /// let zeros = |shape: [usize; 2]| session.zeros(shape, Format::Bf16);
    /// let (hidden, result) = (first.output()?, second.output()?);
    /// first.execute([
    ///     first.command(&zeros([64, 96])?, &zeros([96, 128])?, &hidden)?,
    ///     second.command(&hidden, &zeros([128, 10])?, &result)?,
    /// ])?;
    /// # Ok::<(), komorebi::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Shape`] if an operand in short tiles gets more rows than they hold, or if the
    /// program lacks a buffer that the shape needs because L1 was short.
    pub fn with_shape(&self, m: usize, k: usize, n: usize) -> Result<Self> {
        let problem = Problem { m, k, n, ..*self.planned.op };
        for ((name, [rows, _]), height) in stored_shapes(&problem).into_iter().zip(problem.heights)
        {
            tile_height(name, rows, tile_layout(height))?;
        }
        Ok(Self { planned: self.planned.with_shape(problem)? })
    }

    /// Its program, on the first [`cores`](Self::cores) of the grid.
    pub fn program(&self) -> &Program {
        &self.planned.program
    }

    /// How many cores its program takes.
    pub fn cores(&self) -> usize {
        self.planned.candidate.cores
    }

    /// See [`Plan::patience`].
    pub fn patience(&self) -> Duration {
        self.planned.timeout()
    }

    /// Makes a tensor of zeros for C.
    pub fn output(&self) -> Result<Tensor> {
        self.planned.output()
    }

    /// The command that sets `c` to alpha `a` `b` + beta `c`. It is exclusive, and waits for the
    /// earlier commands that its tensors conflict with. [`Command::cores`] gives it any group of the
    /// program's cores.
    pub fn command(&self, a: &Tensor, b: &Tensor, c: &Tensor) -> Result<Command> {
        let problem @ &Problem { batches, left, right, output, heights, .. } = &*self.planned.op;
        let batched = [a.shape().len() > 2, b.shape().len() > 2, true];
        let (tensors, formats) = ([a, b, c], [left, right, output]);
        for (index, (name, matrix)) in stored_shapes(problem).into_iter().enumerate() {
            let batch = batches.filter(|_| batched[index]);
            let shape: Vec<_> = batch.into_iter().chain(matrix).collect();
            check_operand(
                name,
                tensors[index],
                &shape,
                formats[index],
                tile_layout(heights[index]),
            )?;
        }
        self.planned.multiply(tensors, c, [batched[0], batched[1]])
    }

    /// Multiplies into a new C of zeros, and leaves the program loaded. For a C of your own, give
    /// the [`command`](Self::command) to [`Plan::execute`].
    pub fn run(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        let c = self.output()?;
        self.execute([self.command(a, b, &c)?])?;
        Ok(c)
    }
}

impl Plan for Matmul {
    type Launch = Blocking;
    type Reference = Reference;

    plan_methods!();

    fn reference(&self) -> Result<Reference> {
        let (session, problem) = (&self.planned.session, &*self.planned.op);
        let (mut a, mut b) = reference::operands(problem);
        if problem.transposes[0] {
            a.swap_axes(1, 2);
        }
        if problem.transposes[1] {
            b.swap_axes(0, 1);
        }
        let a = a.into_dyn();
        let a = if problem.batches.is_some() { a } else { a.remove_axis(Axis(0)) };
        let a = session.tensor_in(&a, problem.left, tile_layout(problem.heights[0]))?;
        let b = session.tensor_in(&b, problem.right, tile_layout(problem.heights[1]))?;
        Ok(reference::new(problem, vec![a, b], self.output()?))
    }

    fn trial<'a>(&self, reference: &'a Reference) -> Result<Trial<'a>> {
        let Reference { inputs, output, .. } = reference;
        Ok(reference.trial(self.command(&inputs[0], &inputs[1], output)?))
    }
}
