//! The index of the largest logit.

use std::ops::Range;

use komorebi_tile::TILE;

use super::program::{self, Buffers, Height};
use crate::{Command, Error, Format, Program, Result, Session, Tensor};

mod kernel {
    crate::handlers!("device-kernels/ops/arg-max/handlers.h");
}

/// The least that a transfer between cores moves.
const BEST_BYTES: usize = 16;

/// Finds the index of a row's largest element, which is the command's result. Of equal elements the
/// first wins, and a NaN counts as the largest, as in numpy.
///
/// ```
/// use komorebi::{Format, Layout, Session, ndarray::array, ops::ArgMax};
///
/// let session = Session::open()?;
/// let x = session.tensor_in(&array![[-1.0, 7.0, 7.0]], Format::F32, Layout::ShortTile(1))?;
/// let largest = ArgMax::new(&session, 0..2)?;
/// let event = session.load(largest.program())?.call(largest.command(&x)?)?;
/// assert_eq!(event.result(), Some(1));
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ArgMax {
    program: Program,
    slots: usize,
}

impl ArgMax {
    /// Makes the program, which serves rows of any length.
    pub fn new(session: &Session, cores: Range<usize>) -> Result<Self> {
        let buffers = |&slots: &usize| {
            Buffers::default()
                .words(kernel::X, kernel::AT_ONCE as usize, 4 * TILE)
                .words(kernel::ARRIVALS, slots, BEST_BYTES)
                .words(kernel::BEST, 1, BEST_BYTES)
        };
        let slots = [cores.len().max(2) - 1];
        let (program, slots) =
            program::first_that_fits(session, ("arg-max", cores), slots, buffers)?;
        Ok(Self { program, slots })
    }

    /// Its program.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The command for an X that is `[1, length]` of f32 in `Layout::ShortTile(1)`. In a sequence,
    /// [`result`](crate::Sequence::result) puts the index in a scalar.
    pub fn command(&self, x: &Tensor) -> Result<Command> {
        let length = x.shape().last().copied().unwrap_or(1);
        Height(1).check("X", x, length, Format::F32)?;
        if length == 0 {
            return Err(Error::shape("X is empty, so none of its elements is the largest"));
        }
        let arguments = kernel::ArgMax { x, length: length as u32, slots: self.slots as u32 };
        Ok(program::command(&self.program, arguments).result())
    }
}
