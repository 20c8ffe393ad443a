//! What the decoder's ops share: their tokens' layout, and how their programs are put together.

use std::{ops::Range, time::Duration};

use komorebi_tile::TILE;
use ndarray::{Array2, ArrayView1};

use crate::{
    Buffer, Command, Error, Format, Layout, Program, ProgramBuilder, Result, Session, Tensor,
    ops::{
        checks::{check_operand, tile_layout},
        resources::Resources,
        skeleton,
    },
};

/// The indices of `device-kernels/ops/common/tiles.hpp`.
const ONES: u32 = 15;
const SQUARES: u32 = 27;
const SCALE: u32 = 28;

/// The DST registers, in f32.
pub const REGISTERS: usize = 8;

/// How long a command may take. A slow simulator scales it.
const PATIENCE: Duration = Duration::from_secs(60);

/// The rows of the tiles that hold an op's tokens: 1 for one token, and 32 for a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Height(pub u32);

impl Height {
    pub fn of(tokens: usize) -> Result<Self> {
        match tokens {
            1 => Ok(Self(1)),
            2..=TILE => Ok(Self(TILE as u32)),
            _ => Err(Error::setting("the number of tokens", tokens, "give 1 to 32")),
        }
    }

    pub fn layout(self) -> Layout {
        tile_layout(self.0)
    }

    /// Checks that a tensor is `[tokens, columns]` in one row of these tiles, and gives its tokens.
    pub fn check(
        self,
        name: &str,
        tensor: &Tensor,
        columns: usize,
        format: Format,
    ) -> Result<usize> {
        let tokens = tensor.shape().first().map_or(1, |&rows| rows.clamp(1, self.0 as usize));
        check_operand(name, tensor, &[tokens, columns], format, self.layout()).map(|()| tokens)
    }

    /// Puts a vector on the device as one row of these tiles, with all rows the same.
    pub fn repeated(self, session: &Session, row: ArrayView1<'_, f32>) -> Result<Tensor> {
        let rows = Array2::from_shape_fn((self.0 as usize, row.len()), |(_, column)| row[column]);
        session.tensor_in(&rows, Format::Bf16, self.layout())
    }
}

/// A program's buffers, and the bytes of L1 that they take.
#[derive(Clone, Debug, Default)]
pub struct Buffers {
    list: Vec<Buffer>,
    bytes: usize,
}

impl Buffers {
    /// Those of `common/registers.hpp`.
    pub fn with_ones() -> Self {
        Self::default().bf16(ONES, 1, Height(TILE as u32))
    }

    /// Those of `common/norm.hpp`.
    pub fn with_norm(height: Height) -> Self {
        Self::with_ones().tiles(SQUARES, 1, Format::F32, height).exact(SCALE, 1, height)
    }

    pub fn tiles(mut self, index: u32, pages: usize, format: Format, height: Height) -> Self {
        let make = |pages| Buffer::tiles(index, pages, format).tile_rows(height.0);
        self.list.push(skeleton::buffer(pages, make));
        self.bytes += pages * format.short_tile_bytes(height.0) as usize;
        self
    }

    pub fn bf16(self, index: u32, pages: usize, height: Height) -> Self {
        self.tiles(index, pages, Format::Bf16, height)
    }

    /// Tiles of f32 that reach the registers with all their bits.
    pub fn exact(self, index: u32, pages: usize, height: Height) -> Self {
        let mut all = self.tiles(index, pages, Format::F32, height);
        all.list.last_mut().into_iter().for_each(|last| *last = last.unpack_to_registers());
        all
    }

    /// Pages that are no tiles.
    pub fn words(mut self, index: u32, pages: usize, page_bytes: usize) -> Self {
        self.list.push(Buffer::tiles(index, pages, Format::U32).page_bytes(page_bytes));
        self.bytes += pages * page_bytes;
        self
    }
}

/// Builds the program of a folder of `device-kernels/ops`, with the first choice of sizes whose
/// buffers fit L1.
pub fn first_that_fits<T>(
    session: &Session,
    (folder, cores): (&str, Range<usize>),
    choices: impl IntoIterator<Item = T>,
    buffers: impl Fn(&T) -> Buffers,
) -> Result<(Program, T)> {
    if cores.is_empty() || cores.end > session.cores() {
        let help = format!("give a range within 0..{}", session.cores());
        return Err(Error::setting("the cores", format!("{cores:?}"), help));
    }
    let (free, mut least) = (Resources::of(session).l1_bytes, usize::MAX);
    for choice in choices {
        let Buffers { list, bytes } = buffers(&choice);
        least = least.min(bytes);
        if bytes <= free {
            let program = skeleton::program(folder, folder, &list).fp32_accumulate(true);
            let program = list.into_iter().fold(program.full_sync(true), ProgramBuilder::buffer);
            return Ok((program.cores(cores).build()?, choice));
        }
    }
    Err(Error::shape(format!(
        "the op {folder} needs {least} bytes of L1 for these sizes, and {free} are free"
    )))
}

/// Makes a command an exclusive one of a program.
pub fn command(program: &Program, command: impl Into<Command>) -> Command {
    skeleton::command(program, command, PATIENCE)
}

pub fn check_epsilon(epsilon: f32) -> Result<f32> {
    if epsilon == 0.0 || (epsilon.is_normal() && epsilon > 0.0) {
        return Ok(epsilon);
    }
    Err(Error::setting("a norm's epsilon", epsilon, "give a small positive number, such as 1e-6"))
}

/// The tiles that hold so many elements.
pub fn tiles(elements: usize) -> u32 {
    elements.div_ceil(TILE) as u32
}

/// How many of them the last of those tiles holds.
pub fn in_last_tile(elements: usize) -> u32 {
    (elements.saturating_sub(1) % TILE + 1) as u32
}
