//! What is multiplied, and how it is cut up.

use komorebi_tile::TILE;
use serde::{Deserialize, Serialize};

use super::capacity::Capacity;
use crate::{
    Error, Fidelity, Format, Result,
    ops::formats::{self, TENSIX_FLOATS},
};

/// Kernels count pages in 32 bits.
const MAX_TILES: usize = 1 << 30;

/// How a [`Matmul`](super::Matmul) or a [`Gemv`](crate::ops::Gemv) is cut up. Lengths are in tiles,
/// and pairs are rows and columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Blocking {
    /// How many panels of nearly equal size each matrix of C is cut into.
    pub panels: [usize; 2],
    /// The part of a panel that is in the registers at once.
    pub block: [usize; 2],
    /// How far along k one read goes.
    pub step: usize,
    /// How many cores share a panel, each with a part of k.
    pub split: usize,
    /// The rectangle of cores that share A and B by multicast, if there is one.
    pub lattice: Option<[usize; 2]>,
    /// Whether a core's rows of A stay in its L1 from one panel to the next.
    pub keeps_left: bool,
    /// What the writer reads.
    pub movers: Movers,
    /// The kernel, if it is one that only a GPU has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) gpu: Option<Gpu>,
    /// For the kernel in true f32 or f64, the steps that its buffers hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) vector_depth: Option<usize>,
}

impl Blocking {
    /// Whether sizes can be worked out from it. One that was read from a file may be anything.
    pub(super) fn is_in_range(&self) -> bool {
        let lengths = [self.panels, self.block, [self.step, self.split]];
        lengths.as_flattened().iter().all(|length| (1..=MAX_TILES).contains(length))
    }

    /// With each core working alone, and the reader reading everything.
    pub(super) fn plain(panels: [usize; 2], block: [usize; 2], step: usize) -> Self {
        Self {
            panels,
            block,
            step,
            split: 1,
            lattice: None,
            keeps_left: false,
            movers: Movers::Reader,
            gpu: None,
            vector_depth: None,
        }
    }
}

/// A GPU's kernel, and the stages of its ring. The stored names are those of version 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gpu {
    #[serde(rename = "fragments")]
    Gemv(usize),
    #[serde(rename = "blocks")]
    Matmul(usize),
}

/// How the reading is shared. A card's DRAM needs both NoCs to reach its full speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Movers {
    /// The reader reads everything.
    Reader,
    /// The writer reads A.
    OneEach,
    /// The writer reads A, and every fourth step of B.
    Both,
    /// The writer reads A and every fifth step of B, and has room to run ahead. A packed B is read
    /// a tile at a time, since long packets from several banks block each other.
    BothByTile,
}

impl Movers {
    /// If the writer has a share of B, it reads the last of every so many steps.
    pub(super) fn period(self) -> Option<usize> {
        match self {
            Self::Reader | Self::OneEach => None,
            Self::Both => Some(4),
            Self::BothByTile => Some(5),
        }
    }
}

/// Everything about a product but its operands' addresses.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub name: &'static str,
    pub batches: Option<usize>,
    pub m: usize,
    pub k: usize,
    pub n: usize,
    /// The rows of a stored tile of A, of B and of C.
    pub heights: [u32; 3],
    pub left: Format,
    pub right: Format,
    pub output: Format,
    /// Setting it selects the matrix unit.
    pub fidelity: Option<Fidelity>,
    pub transposes: [bool; 2],
    pub alpha: f64,
    pub beta: f64,
    /// If B is packed, the tiles of one of its pages.
    pub strip: Option<usize>,
    /// Whether beta multiplies a bias, and not C.
    pub bias: bool,
    /// If it must run on a program that exists, what that has room for.
    pub capacity: Option<Capacity>,
}

impl Problem {
    pub fn new(name: &'static str, [m, k, n]: [usize; 3]) -> Self {
        Self {
            name,
            batches: None,
            m,
            k,
            n,
            heights: [TILE as u32; 3],
            left: Format::Bf16,
            right: Format::Bf16,
            output: Format::Bf16,
            fidelity: None,
            transposes: [false; 2],
            alpha: 1.0,
            beta: 0.0,
            strip: None,
            bias: false,
            capacity: None,
        }
    }

    /// Whether it is computed in true f32 or f64, and not on the matrix unit.
    pub fn uses_vectors(&self) -> bool {
        self.fidelity.is_none()
            && [Format::F32, Format::F64].contains(&self.output)
            && [self.left, self.right] == [self.output; 2]
    }

    /// The rows of a tile of C. On the matrix unit, A's tiles have as many.
    pub fn height(&self) -> u32 {
        self.heights[2]
    }

    /// Refuses what no target can compute, and rounds alpha and beta to the format of the sums.
    pub fn checked(mut self) -> Result<Self> {
        self.check_formats()?;
        self.check_size()?;
        let sums = if self.output == Format::F64 { Format::F64 } else { Format::F32 };
        self.alpha = formats::scalar("alpha", self.alpha, sums)?;
        self.beta = formats::scalar("beta", self.beta, sums)?;
        Ok(self)
    }

    fn check_formats(&self) -> Result<()> {
        let formats @ [left, right, output] = [self.left, self.right, self.output];
        let Some(format) = formats.iter().find(|format| !TENSIX_FLOATS.contains(format)) else {
            return Ok(());
        };
        let problem = match format {
            _ if self.uses_vectors() => return Ok(()),
            Format::F64 if self.fidelity.is_some() => {
                "the matrix unit has no f64; name neither tf32 nor a fidelity, or use f32".into()
            }
            Format::F64 => format!(
                "the operands are {left} and {right}, and the result is {output}; a {} in f64 \
                 needs all three in f64",
                self.name
            ),
            _ => format!(
                "a {} cannot compute in {format}; use f64, f32, bf16, bfp8 or bfp4",
                self.name
            ),
        };
        Err(Error::shape(problem))
    }

    fn check_size(&self) -> Result<()> {
        let [m, k, n] = self.stored_tiles().map(|tiles| tiles.max(1));
        let largest = m.saturating_mul(k.max(n)).max(k.saturating_mul(n));
        if largest.saturating_mul(self.count().max(1)) > MAX_TILES {
            let Self { m, k, n, .. } = self;
            return Err(Error::shape(format!(
                "a product of {m} x {k} by {k} x {n} has an operand of over {MAX_TILES} tiles; \
                 multiply it in parts"
            )));
        }
        Ok(())
    }

    /// The matrices of C.
    pub fn count(&self) -> usize {
        self.batches.unwrap_or(1)
    }

    /// The same, or none if they are empty.
    pub fn matrices_to_make(&self) -> usize {
        if self.m == 0 || self.n == 0 { 0 } else { self.count() }
    }

    /// The elements of the last tile along m, k and n.
    pub fn last_tiles(&self) -> [usize; 3] {
        [self.m, self.k, self.n].map(|length| (length + TILE - 1) % TILE + 1)
    }

    pub fn stored_tiles(&self) -> [usize; 3] {
        [self.m, self.k, self.n].map(|length| length.div_ceil(TILE))
    }

    /// M, K and N in tiles. With an alpha of 0 there is nothing to sum, so A and B are not read.
    pub fn tiles(&self) -> [usize; 3] {
        let [m, k, n] = self.stored_tiles();
        [m, if self.alpha == 0.0 { 0 } else { k }, n]
    }

    /// The bytes of a tile of A or C, which may be short, in a format.
    pub fn bytes(&self, format: Format) -> usize {
        format.short_tile_bytes(self.height()) as usize
    }

    /// The rows and columns of the largest panel.
    pub fn panel(&self, blocking: &Blocking) -> [usize; 2] {
        let ([m, _, n], [down, across]) = (self.tiles(), blocking.panels);
        [m.div_ceil(down).max(1), n.div_ceil(across).max(1)]
    }

    /// The panels of all matrices of C.
    pub fn panel_count(&self, blocking: &Blocking) -> usize {
        self.count() * blocking.panels[0] * blocking.panels[1]
    }
}
