//! The public type of a layer of weights applied to a few tokens.

use komorebi_tile::TILE;
use ndarray::{Array1, AsArray, Axis, Dimension};

use super::{
    problem::{Blocking, Problem},
    reference,
    weights::{self, Weights},
};
use crate::{
    Command, Element, Error, Fidelity, Format, Layout, Program, Result, Session, Tensor,
    ops::{
        Plan, Trial,
        checks::{check_operand, tile_height, tile_layout},
        plan::Reference,
        skeleton::{Planned, plan_methods},
    },
};

/// A plan for Y = X W<sup>T</sup> + bias, where X is `[tokens, k]` and W is `[n, k]`.
///
/// X and Y are in the plan's [`layout`](Self::layout), so one layer's output is the next one's
/// input. Their padding is ignored. Over 32 tokens it is a matmul, with the same packed weights.
/// The precision follows the operands, as that of a [`Matmul`](super::Matmul) does.
///
/// ```
/// use komorebi::{Format, Session, ndarray::{Array2, array}, ops::{Gemv, Weights}};
///
/// let session = Session::open()?;
/// let weights = Weights::pack(&session, &array![[1.0, 2.0], [3.0, 4.0]], Format::Bf16)?;
/// let layer = Gemv::builder(&weights.with_bias(&array![0.5, 0.0])?, 1).plan(&session)?;
/// let y: Array2<f32> = layer.run(&layer.input(&array![[5.0, 6.0]])?)?.read()?;
/// assert_eq!(y, array![[17.5, 39.0]]);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Gemv {
    planned: Planned<Problem>,
    weights: Weights,
}

/// The weights and settings of a [`Gemv`].
#[derive(Clone, Debug)]
#[must_use]
pub struct GemvBuilder {
    weights: Weights,
    problem: Problem,
    output: Option<Format>,
    layout: Option<Layout>,
    cores: Option<usize>,
}

impl GemvBuilder {
    /// The format of X: bf16, f32 or f64. The default is f32 or f64 for weights of that format, and
    /// otherwise bf16.
    pub fn input_format(self, input: Format) -> Self {
        Self { problem: Problem { left: input, ..self.problem }, ..self }
    }

    /// The format of Y: bf16, f32 or f64. The default is that of X.
    pub fn output_format(self, format: Format) -> Self {
        Self { output: Some(format), ..self }
    }

    /// The layout of X and Y. The default is the shortest tiles that hold the tokens.
    /// [`Layout::Tile`] is a matmul's, and makes one token cost as much as 32.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout: Some(layout), ..self }
    }

    /// Multiplies f32 operands on the matrix unit, which uses their top 11 bits. This is the f32
    /// product that a card can run, and that has a modelled time.
    pub fn tf32(mut self) -> Self {
        self.problem.fidelity.get_or_insert_default();
        self
    }

    /// Picks the matrix unit, with this fidelity. Its default is [`Fidelity::HiFi4`].
    pub fn fidelity(self, fidelity: Fidelity) -> Self {
        Self { problem: Problem { fidelity: Some(fidelity), ..self.problem }, ..self }
    }

    /// How many cores its program takes. By default that is the candidate's choice.
    pub fn cores(self, cores: usize) -> Self {
        Self { cores: Some(cores), ..self }
    }

    /// Makes the plan for a session's grid and L1, with the candidate that should be quickest on
    /// its target.
    pub fn plan(self, session: &Session) -> Result<Gemv> {
        let (weights, tokens, input) = (self.weights, self.problem.m, self.problem.left);
        let output = self.output.unwrap_or(input);
        let plain = |format: &Format| [Format::Bf16, Format::F32, Format::F64].contains(format);
        if let Some(format) = [input, output].iter().find(|format| !plain(format)) {
            return Err(Error::shape(format!(
                "a gemv's X and Y are bf16, f32 or f64, not {format}"
            )));
        }
        let height = match self.layout {
            None => tokens.min(TILE).next_power_of_two() as u32,
            Some(layout) => tile_height("X", tokens, layout)?,
        };
        let problem = Problem { heights: [height, TILE as u32, height], output, ..self.problem };
        Ok(Gemv { planned: Planned::new(session, problem.checked()?, self.cores)?, weights })
    }
}

impl Gemv {
    /// Starts a plan for an X of `tokens` rows.
    pub fn builder(weights: &Weights, tokens: usize) -> GemvBuilder {
        let ([n, k], right, bias) = (weights.shape(), weights.format(), weights.bias.is_some());
        let left = if [Format::F32, Format::F64].contains(&right) { right } else { Format::Bf16 };
        let (beta, strip) = (f64::from(bias), Some(weights::strip(n)));
        let problem =
            Problem { left, right, beta, strip, bias, ..Problem::new("gemv", [tokens, k, n]) };
        GemvBuilder { weights: weights.clone(), problem, output: None, layout: None, cores: None }
    }

    /// The same plan and program for another layer, whose weights are of the same kind.
    pub fn with_weights(&self, weights: &Weights) -> Result<Self> {
        let (own, given) = (self.weights.kind(), weights.kind());
        if own != given {
            return Err(Error::shape(format!("the weights must be {own}, and are {given}")));
        }
        Ok(Self { planned: self.planned.clone(), weights: weights.clone() })
    }

    /// The plan for weights of any shape and any number of tokens, with the same formats, layout and
    /// cores and on this plan's own program. Nothing is compiled or loaded for it, and no core
    /// switches between the commands of the two.
    ///
    /// ```
    /// use komorebi::{Format, Session, ndarray::Array2, ops::{Gemv, Plan, Weights}};
    ///
    /// let session = Session::open()?;
    /// let pack = |shape| Weights::pack(&session, &Array2::<f32>::ones(shape), Format::Bf16);
    /// let up = Gemv::builder(&pack((256, 64))?, 1).plan(&session)?;
    /// let down = up.with_shape(&pack((64, 256))?, 1)?;
    /// let (x, hidden) = (up.input(&Array2::<f32>::ones((1, 64)))?, up.output()?);
    /// up.execute([up.command(&x, &hidden)?, down.command(&hidden, &x)?])?;
    /// assert_eq!(x.read::<f32, _>()?, Array2::from_elem((1, 64), 16384.0));
    /// # Ok::<(), komorebi::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Shape`] if the weights have another format, if the plan's short tiles do not hold
    /// the tokens, or if L1 was so short that the program has no buffer for a bias.
    pub fn with_shape(&self, weights: &Weights, tokens: usize) -> Result<Self> {
        let (own, given) = (self.weights.format(), weights.format());
        if own != given {
            return Err(Error::shape(format!(
                "this plan's program is for weights of {own}, and these are of {given}; make a plan \
                 of their own"
            )));
        }
        tile_height("X", tokens, self.layout())?;
        let Problem { heights, left, output, fidelity, .. } = *self.planned.op;
        let problem =
            Problem { heights, left, output, fidelity, ..Self::builder(weights, tokens).problem };
        Ok(Self { planned: self.planned.with_shape(problem)?, weights: weights.clone() })
    }

    /// Its program, on the first [`cores`](Self::cores) of the grid.
    pub fn program(&self) -> &Program {
        &self.planned.program
    }

    /// How many cores its program takes.
    pub fn cores(&self) -> usize {
        self.planned.candidate.cores
    }

    /// The layout of X and Y.
    pub fn layout(&self) -> Layout {
        tile_layout(self.planned.op.height())
    }

    /// Puts X on the device: `[tokens, k]`, or `[k]` for one token.
    pub fn input<'a, T: Element, D: Dimension>(&self, x: impl AsArray<'a, T, D>) -> Result<Tensor> {
        let (x, problem) = (x.into(), &*self.planned.op);
        if x.shape() != self.shape_like(x.shape(), problem.k) {
            return Err(Error::shape(format!(
                "X of shape {:?} does not suit W of shape {:?}; this plan takes {:?}",
                x.shape(),
                self.weights.shape(),
                [problem.m, problem.k]
            )));
        }
        self.planned.session.tensor_in(x, problem.left, self.layout())
    }

    /// Makes a tensor of zeros for Y, which is `[tokens, n]`.
    pub fn output(&self) -> Result<Tensor> {
        self.planned.output()
    }

    /// The command that sets `y` from `x`. It is exclusive, and waits for the earlier commands that
    /// its tensors conflict with. [`Command::cores`] gives it any group of the program's cores.
    pub fn command(&self, x: &Tensor, y: &Tensor) -> Result<Command> {
        let Problem { k, n, left, output, .. } = *self.planned.op;
        check_operand("X", x, &self.shape_like(x.shape(), k), left, self.layout())?;
        check_operand("Y", y, &self.shape_like(y.shape(), n), output, self.layout())?;
        let addend = self.weights.bias.as_ref().unwrap_or(y);
        self.planned.multiply([x, &self.weights.packed, y], addend, [false; 2])
    }

    /// Applies the layer, and leaves the program loaded. If `x` has one axis, so has the result.
    pub fn run(&self, x: &Tensor) -> Result<Tensor> {
        let Problem { n, output, .. } = *self.planned.op;
        let y = self.session().zeros_in(self.shape_like(x.shape(), n), output, self.layout())?;
        self.execute([self.command(x, &y)?])?;
        Ok(y)
    }

    /// The shape of X or Y. For one token, the token axis is optional.
    fn shape_like(&self, given: &[usize], columns: usize) -> Vec<usize> {
        match (given.len(), self.planned.op.m) {
            (1, 1) => vec![columns],
            (_, tokens) => vec![tokens, columns],
        }
    }
}

impl Plan for Gemv {
    type Launch = Blocking;
    type Reference = Reference;

    plan_methods!();

    fn reference(&self) -> Result<Reference> {
        let problem = &*self.planned.op;
        let (x, w) = reference::operands(problem);
        let mut weights = Weights::pack(self.session(), w.t(), problem.right)?;
        if problem.bias {
            let bias = Array1::from_shape_fn(problem.n, |j| reference::addend(problem, 0, j));
            weights = weights.with_bias(&bias)?;
        }
        let x = self.input(x.index_axis(Axis(0), 0))?;
        let inputs = [x, weights.packed].into_iter().chain(weights.bias).collect();
        Ok(reference::new(problem, inputs, self.output()?))
    }

    fn trial<'a>(&self, reference: &'a Reference) -> Result<Trial<'a>> {
        let Reference { inputs, output: y, .. } = reference;
        let (operands, addend) = ([&inputs[0], &inputs[1], y], inputs.get(2).unwrap_or(y));
        Ok(reference.trial(self.planned.multiply(operands, addend, [false; 2])?))
    }
}
