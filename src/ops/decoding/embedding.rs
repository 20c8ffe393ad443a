//! Looking up tokens' rows in a table.

use std::ops::Range;

use komorebi_tile::TILE;

use super::program::{self, Buffers, Height, tiles};
use crate::{
    Argument, Command, Error, Format, Layout, Program, Result, Session, Tensor,
    ops::{
        Weights,
        checks::{check_apart, check_operand},
    },
};

mod kernel {
    crate::handlers!("device-kernels/ops/embedding/handlers.h");
}

/// Copies the rows of a table that tokens' ids name. An id past the table ends the run with
/// `Error::GaveUp`.
///
/// ```
/// use komorebi::{Format, Layout, Session, ndarray::array, ops::Embedding};
///
/// let session = Session::open()?;
/// let table = session.tensor(&array![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], Format::Bf16)?;
/// let ids = session.tensor_in(&array![2, 0], Format::U32, Layout::Row)?;
/// let y = session.zeros([2, 2], Format::Bf16)?;
/// let embedding = Embedding::new(&session, 0..1)?;
/// session.load(embedding.program())?.call(embedding.rows(&table, &ids, &y)?)?;
/// assert_eq!(y.read::<f32, _>()?, array![[5.0, 6.0], [1.0, 2.0]]);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Embedding {
    program: Program,
}

/// The table of an [`Embedding`], in bf16. A `&Tensor` or a `&Weights` converts to it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Table<'a> {
    /// `[ids, columns]` in `Layout::Tile`.
    Tensor(&'a Tensor),
    /// The W of a gemv, for a model whose last layer shares the table.
    Weights(&'a Weights),
}

impl<'a> From<&'a Tensor> for Table<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl<'a> From<&'a Weights> for Table<'a> {
    fn from(weights: &'a Weights) -> Self {
        Self::Weights(weights)
    }
}

impl Embedding {
    /// Makes the program, which serves any table.
    pub fn new(session: &Session, cores: Range<usize>) -> Result<Self> {
        let whole = Height(TILE as u32);
        let buffers = |(): &()| {
            let own = Buffers::default().words(kernel::IDS, 1, 4 * TILE).bf16(kernel::Y, 1, whole);
            own.bf16(kernel::TABLE, kernel::AT_ONCE as usize, whole)
        };
        let (program, ()) = program::first_that_fits(session, ("embedding", cores), [()], buffers)?;
        Ok(Self { program })
    }

    /// Its program.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The command for one id. Y is `[1, columns]` of bf16 in `Layout::ShortTile(1)`.
    pub fn row<'a>(
        &self,
        table: impl Into<Table<'a>>,
        id: impl Argument<u32>,
        y: &Tensor,
    ) -> Result<Command> {
        self.command(table.into(), (None, id), y)
    }

    /// The command for up to 32 ids, which are `[tokens]` of u32 in `Layout::Row`. Y is
    /// `[tokens, columns]` of bf16, in `Layout::Tile` if there are several.
    pub fn rows<'a>(
        &self,
        table: impl Into<Table<'a>>,
        ids: &Tensor,
        y: &Tensor,
    ) -> Result<Command> {
        self.command(table.into(), (Some(ids), 0), y)
    }

    fn command(
        &self,
        table: Table<'_>,
        (ids, id): (Option<&Tensor>, impl Argument<u32>),
        y: &Tensor,
    ) -> Result<Command> {
        let (table, [rows, columns], strip) = match table {
            Table::Weights(weights) if weights.format() == Format::Bf16 => {
                (weights.packed(), weights.shape(), weights.strip())
            }
            Table::Weights(weights) => {
                let format = weights.format();
                return Err(Error::shape(format!("an embedding's table is bf16, not {format}")));
            }
            Table::Tensor(tensor) => {
                let shape = [0, 1].map(|axis| tensor.shape().get(axis).copied().unwrap_or(1));
                check_operand("the table", tensor, &shape, Format::Bf16, Layout::Tile)?;
                (tensor, shape, 0)
            }
        };
        let tokens = ids.map_or(1, |ids| ids.shape().iter().product());
        let layout = Height::of(tokens)?.layout();
        ids.map_or(Ok(()), |ids| {
            check_operand("the ids", ids, &[tokens], Format::U32, Layout::Row)
        })?;
        check_operand("Y", y, &[tokens, columns], Format::Bf16, layout)?;
        check_apart(y, &[table], "Y would be overwritten while it is read as the table")?;
        let arguments = kernel::Embedding {
            table,
            ids: ids.unwrap_or(table),
            y,
            id,
            tokens: tokens as u32,
            rows: rows as u32,
            across: tiles(columns),
            strip: strip as u32,
            has_ids: ids.is_some(),
        };
        Ok(program::command(&self.program, arguments))
    }
}
