//! The RMS norm as a step of its own.

use std::ops::Range;

use ndarray::{AsArray, Ix1};

use super::program::{self, Buffers, Height, in_last_tile, tiles};
use crate::{
    Command, Error, Format, Program, Result, Session, Tensor,
    ops::checks::{check_in_place_or_apart, check_operand},
};

mod kernel {
    crate::handlers!("device-kernels/ops/rms-norm/handlers.h");
}

/// Y = gains * X / sqrt(mean(X<sup>2</sup>) + epsilon), along each row of a matrix of bf16. Before a
/// gemv, [`Fusion::rms_norm`](super::Fusion::rms_norm) saves this step.
///
/// ```
/// use komorebi::{Format, Session, ndarray::array, ops::RmsNorm};
///
/// let session = Session::open()?;
/// let norm = RmsNorm::new(&session, &array![1.0, 3.0], 0.0, 2, 0..1)?;
/// let x = session.tensor(&array![[4.0, 4.0], [8.0, -8.0]], Format::Bf16)?;
/// session.load(norm.program())?.call(norm.command(&x, &x)?)?;
/// assert_eq!(x.read::<f32, _>()?, array![[1.0, 3.0], [1.0, -3.0]]);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RmsNorm {
    program: Program,
    height: Height,
    gains: Tensor,
    epsilon: f32,
}

impl RmsNorm {
    /// Makes the program, and puts the gains on the device in bf16. With `tokens` 1 its rows are in
    /// `Layout::ShortTile(1)`, and with more in `Layout::Tile`. It takes any number of them.
    pub fn new<'a>(
        session: &Session,
        gains: impl AsArray<'a, f32, Ix1>,
        epsilon: f32,
        tokens: usize,
        cores: Range<usize>,
    ) -> Result<Self> {
        let (gains, height) = (gains.into(), Height::of(tokens.min(32))?);
        if gains.is_empty() {
            return Err(Error::shape("an RMS norm needs a gain for each column, and has none"));
        }
        let buffers = |&pages: &usize| {
            let indices = [kernel::X, kernel::GAINS, kernel::Y].into_iter();
            indices.fold(Buffers::with_norm(height), |all, index| all.bf16(index, pages, height))
        };
        let pages = [2 * kernel::PIECE as usize];
        let (program, _) = program::first_that_fits(session, ("rms-norm", cores), pages, buffers)?;
        let epsilon = program::check_epsilon(epsilon)?;
        Ok(Self { program, height, gains: height.repeated(session, gains)?, epsilon })
    }

    /// Its program.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The command that sets `y` from `x`, which may be the same tensor.
    pub fn command(&self, x: &Tensor, y: &Tensor) -> Result<Command> {
        let (rows, columns) = (x.shape().first().copied().unwrap_or(1), self.gains.shape()[1]);
        for (name, tensor) in [("X", x), ("Y", y)] {
            check_operand(name, tensor, &[rows, columns], Format::Bf16, self.height.layout())?;
        }
        check_in_place_or_apart(("X", x), ("Y", y))?;
        let arguments = kernel::RmsNorm {
            x,
            gains: &self.gains,
            y,
            inverse_length: 1.0 / columns as f32,
            epsilon: self.epsilon,
            down: (rows as u32).div_ceil(self.height.0),
            across: tiles(columns),
            last_columns: in_last_tile(columns),
            height: self.height.0,
        };
        Ok(program::command(&self.program, arguments))
    }
}
