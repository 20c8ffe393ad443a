//! The sizes of attention's heads, and its cache of keys and values.

use komorebi_tile::TILE;

use crate::{Error, Format, Result, Session, Tensor};

/// The heads of grouped-query attention. Each key and value head serves as many query heads.
///
/// On the device a head takes [`width`](Self::width) columns: each of its two halves is padded with
/// zeros to whole tiles. For the usual `dim` of 64 or 128 there is no padding.
///
/// ```
/// let heads = komorebi::ops::Heads::new(9, 3, 80)?;
/// assert_eq!((heads.width(), heads.column(39), heads.column(40)), (128, 39, 64));
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Heads {
    queries: usize,
    kv: usize,
    dim: usize,
}

impl Heads {
    /// `queries` is a multiple of `kv`, and `dim`, the elements of a head, is even.
    pub fn new(queries: usize, kv: usize, dim: usize) -> Result<Self> {
        const MOST: usize = 4096;
        let in_range = [queries, kv, dim].iter().all(|size| (1..=MOST).contains(size));
        if in_range && queries.is_multiple_of(kv) && dim.is_multiple_of(2) {
            return Ok(Self { queries, kv, dim });
        }
        Err(Error::shape(format!(
            "{queries} query heads cannot share {kv} key heads of {dim} elements; each number is 1 to \
             {MOST}, the first is a multiple of the second, and the third is even"
        )))
    }

    /// The query heads.
    pub fn queries(self) -> usize {
        self.queries
    }

    /// The key heads, and as many value heads.
    pub fn kv(self) -> usize {
        self.kv
    }

    /// The elements of a head.
    pub fn dim(self) -> usize {
        self.dim
    }

    /// The columns that a head takes.
    pub fn width(self) -> usize {
        self.dim.next_multiple_of(2 * TILE)
    }

    /// Which of those columns has an element.
    pub fn column(self, element: usize) -> usize {
        let half = self.dim / 2;
        element / half * (self.width() / 2) + element % half
    }

    /// The shape of the queries that [`Rotary`](super::Rotary) writes and
    /// [`Attention`](super::Attention) reads, in `Layout::Tile`. For a batch it is
    /// `[queries, tokens, width]`. For one token it is `[kv, queries / kv, width]`, so that the heads
    /// which share keys also share tiles.
    pub fn query_shape(self, tokens: usize) -> [usize; 3] {
        match tokens {
            1 => [self.kv, self.queries / self.kv, self.width()],
            _ => [self.queries, tokens, self.width()],
        }
    }
}

/// One layer's keys and values, for all positions so far. Each is `[kv heads, positions, width]`
/// of bf16 in `Layout::Tile`. Clones share the memory.
///
/// [`Attention`](super::Attention) has an example.
#[derive(Clone, Debug)]
pub struct KvCache {
    heads: Heads,
    keys: Tensor,
    values: Tensor,
}

impl KvCache {
    /// Makes a cache of zeros. Its positions are rounded up to whole tiles.
    pub fn new(session: &Session, heads: Heads, positions: usize) -> Result<Self> {
        let shape = [heads.kv, Self::round_up(positions), heads.width()];
        let zeros = || session.zeros(shape, Format::Bf16);
        Ok(Self { heads, keys: zeros()?, values: zeros()? })
    }

    /// How many positions it has room for.
    pub fn positions(&self) -> usize {
        self.keys.shape()[1]
    }

    /// The keys, after their rotation.
    pub fn keys(&self) -> &Tensor {
        &self.keys
    }

    /// The values.
    pub fn values(&self) -> &Tensor {
        &self.values
    }

    pub(super) fn round_up(positions: usize) -> usize {
        positions.div_ceil(TILE).max(1).saturating_mul(TILE)
    }

    pub(super) fn check(&self, heads: Heads) -> Result<()> {
        if self.heads == heads {
            return Ok(());
        }
        Err(Error::shape(format!("the cache is for {:?}, and the op for {heads:?}", self.heads)))
    }
}
