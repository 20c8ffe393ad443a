//! Causal grouped-query attention over a cache.

use std::ops::Range;

use komorebi_tile::TILE;
use ndarray::Array3;

use super::{
    cache::{Heads, KvCache},
    program::{self, Buffers, Height, REGISTERS, tiles},
};
use crate::{
    Argument, Command, Format, Layout, Program, Result, Session, Tensor,
    ops::checks::{check_apart, check_operand},
};

mod kernel {
    crate::handlers!("device-kernels/ops/attention/handlers.h");
}

/// Added to the score of a key that a query must not see. It stays finite through any scale.
const HIDDEN: f32 = -1e30;

/// Causal grouped-query attention: softmax(Q K<sup>T</sup> / sqrt(dim)) V, over the positions of a
/// [`KvCache`] up to each token's own. The softmax is online, and its scores and sums are in f32.
///
/// One program serves a batch and one token. Cores share out the heads, and where there are two or
/// more for each they also split the cache, which changes the last bits.
///
/// ```
/// use komorebi::{Format, Session, ndarray::{Array2, s}, ops::{Attention, Heads, KvCache, Rotary}};
///
/// let (session, heads) = (Session::open()?, Heads::new(1, 1, 64)?);
/// let cache = KvCache::new(&session, heads, 100)?;
/// let angle = |position, pair| position as f64 * 10_000_f64.powf(pair as f64 / -32.0);
/// let turn = |position, pair| [f64::cos, f64::sin].map(|it| it(angle(position, pair)));
/// let rotary = Rotary::new(&session, (heads, 100), 2, 0..1, turn)?;
/// let attention = Attention::new(&session, heads, 1..2)?;
///
/// // Q and K are zeros, so each of the two tokens gets the mean of the values up to its own.
/// let mut qkv = Array2::<f32>::zeros((2, 3 * 64));
/// qkv.slice_mut(s![1, 128..]).fill(6.0);
/// let queries = session.zeros(heads.query_shape(2), Format::Bf16)?;
/// let y = session.zeros([2, 64], Format::Bf16)?;
///
/// let mut steps = session.record("attend");
/// steps.call(rotary.command(&session.tensor(&qkv, Format::Bf16)?, 0, &queries, &cache)?);
/// steps.call(attention.command(&queries, &cache, 0, &y)?);
/// steps.load()?.run(())?;
/// let y: Array2<f32> = y.read()?;
/// assert_eq!(y.column(0).to_vec(), [0.0, 3.0]);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Attention {
    program: Program,
    heads: Heads,
    masks: Tensor,
    sizes: Sizes,
}

#[derive(Clone, Copy, Debug)]
struct Sizes {
    /// The key tiles that are taken at a time, and how many such chunks L1 holds.
    chunk: usize,
    chunks: usize,
    /// The rounds of the tree that merges the cores' states.
    slots: usize,
}

impl Attention {
    /// Makes the program.
    pub fn new(session: &Session, heads: Heads, cores: Range<usize>) -> Result<Self> {
        let (width, whole) = (tiles(heads.width()) as usize, Height(TILE as u32));
        let state = kernel::VALUE_PAGES as usize + width;
        let buffers = |&Sizes { chunk, chunks, slots }: &Sizes| {
            Buffers::with_ones()
                .bf16(kernel::QUERIES, chunks * width, whole)
                .bf16(kernel::KEYS, chunks * chunk * width, whole)
                .bf16(kernel::VALUES, chunks * chunk * width, whole)
                .bf16(kernel::MASK, chunks, whole)
                .exact(kernel::ARRIVALS, slots * state, whole)
                .bf16(kernel::Y, width, whole)
                .tiles(kernel::SENT, slots.min(1) * state, Format::F32, whole)
                .exact(kernel::SCORES, chunk, whole)
                .tiles(kernel::LARGEST, 1, Format::F32, whole)
                .tiles(kernel::COLUMN, 1, Format::F32, whole)
                .bf16(kernel::WEIGHTS, chunk, whole)
                .exact(kernel::STATE, 2 * state, whole)
                .exact(kernel::CHUNK_STATE, state, whole)
                .exact(kernel::FACTORS, 2, whole)
        };
        // A chunk leaves one register spare.
        let sizes = [[REGISTERS - 1, 2, 4], [4, 2, 2], [2, 1, 1], [1, 1, 1], [1, 1, 0]];
        let sizes = sizes.map(|[chunk, chunks, slots]| Sizes { chunk, chunks, slots });
        let (program, sizes) =
            program::first_that_fits(session, ("attention", cores), sizes, buffers)?;

        let masks = Array3::from_shape_fn((TILE + 1, TILE, TILE), |(mask, row, column)| {
            if column > if mask < TILE { mask } else { row } { HIDDEN } else { 0.0 }
        });
        Ok(Self { program, heads, masks: session.tensor(&masks, Format::Bf16)?, sizes })
    }

    /// Its program.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The command for tokens from `position` on, whose keys and values are in the cache already.
    /// The rest of their tile of the cache is masked, but must be finite.
    /// Y is `[tokens, queries * width]` of bf16: in `Layout::ShortTile(1)` for one token, and in
    /// `Layout::Tile` for a batch, whose rows are as for [`Rotary`](super::Rotary). A position past
    /// the cache ends the run with `Error::GaveUp`.
    pub fn command(
        &self,
        queries: &Tensor,
        cache: &KvCache,
        position: impl Argument<u32>,
        y: &Tensor,
    ) -> Result<Command> {
        let (heads, height) = (self.heads, Height::of(y.shape().first().copied().unwrap_or(1))?);
        let tokens = height.check("Y", y, heads.queries() * heads.width(), Format::Bf16)?;
        check_operand("Q", queries, &heads.query_shape(tokens), Format::Bf16, Layout::Tile)?;
        check_apart(y, &[queries], "Y would be overwritten while it is read as Q")?;
        cache.check(heads)?;
        let arguments = kernel::Attention {
            queries,
            keys: cache.keys(),
            values: cache.values(),
            masks: &self.masks,
            y,
            scale: (heads.dim() as f32).sqrt().recip(),
            position,
            positions: cache.positions() as u32,
            kv_heads: heads.kv() as u32,
            group: (heads.queries() / heads.kv()) as u32,
            width: tiles(heads.width()),
            chunk: self.sizes.chunk as u32,
            slots: self.sizes.slots as u32,
            batch: tokens > 1,
        };
        Ok(program::command(&self.program, arguments))
    }
}
