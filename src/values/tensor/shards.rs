//! Tensors that are cut into equal shards, each in the L1 of one core.

use std::{iter, ops::Range};

use komorebi_device::Description;
use komorebi_tile::{Geometry, Paging, TILE};

use crate::{CoreSet, Grid};

/// Pages in L1 start at multiples of this, as in tt-metal.
const ALIGNMENT: usize = 16;
/// The first compile argument of an accessor, for a tensor that is sharded over L1.
const ACCESSOR_SHARDED: u32 = 1;

/// How to cut a tensor into equal shards, one for each of some cores. All axes but the last count as
/// rows. [`Session::sharded`](crate::Session::sharded) has an example.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Sharding {
    by: By,
    cores: CoreSet,
    shape: Option<[usize; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum By {
    Height,
    Width,
    Block,
}

impl Sharding {
    /// Each core has some whole rows.
    pub fn height(cores: impl Into<CoreSet>) -> Self {
        Self { by: By::Height, cores: cores.into(), shape: None }
    }

    /// Each core has some whole columns.
    pub fn width(cores: impl Into<CoreSet>) -> Self {
        Self { by: By::Width, ..Self::height(cores) }
    }

    /// Each core has a block, and the blocks go to the cores row by row. On a rectangle of cores the
    /// blocks have its shape. On other cores they make the most square grid that tiles the tensor.
    pub fn block(cores: impl Into<CoreSet>) -> Self {
        Self { by: By::Block, ..Self::height(cores) }
    }

    /// Gives the rows and the columns of a shard, in elements.
    pub fn shape(self, shape: [usize; 2]) -> Self {
        Self { shape: Some(shape), ..self }
    }

    /// The shards along the rows and along the columns, of a tensor of so many `units`.
    fn cuts(&self, cores: usize, units: [usize; 2]) -> [usize; 2] {
        let tiles = |cuts: [usize; 2]| (0..2).all(|axis| units[axis].is_multiple_of(cuts[axis]));
        let pairs = (1..=cores).filter(|&down| cores.is_multiple_of(down));
        let pairs = pairs.map(|down| [down, cores / down]);
        let best = pairs
            .min_by_key(|&[down, across]| (!tiles([down, across]), down.abs_diff(across), across));
        match self.by {
            By::Height => [cores, 1],
            By::Width => [1, cores],
            By::Block => self.cores.lines().or(best).expect("there is a core"),
        }
    }

    /// The error says why a tensor cannot be cut so.
    pub(super) fn of(&self, geometry: &Geometry, grid: Grid) -> Result<Shards, String> {
        let cores = self.cores.on(grid)?;
        // A tiled tensor is cut between tiles, and one in rows between elements.
        let (unit, across, name) = match geometry.paging() {
            Paging::Tiles { rows } => ([rows as usize, TILE], geometry.band_pages(), "tiles"),
            _ => ([1, 1], geometry.columns(), "elements"),
        };
        let (units, count) = ([geometry.bands(), across], cores.len());
        let whole = format!("its {} x {} {name}", units[0], units[1]);
        if geometry.elements() == 0 {
            return Err("it is empty, and a shard needs at least one element".into());
        }
        let cuts = match self.shape {
            None => self.cuts(count, units),
            Some(shape @ [rows, columns]) => {
                let padded = [0, 1].map(|axis| units[axis] * unit[axis]);
                let tiles = |axis: usize| {
                    shape[axis].is_multiple_of(unit[axis])
                        && padded[axis].is_multiple_of(shape[axis])
                };
                if !(tiles(0) && tiles(1)) {
                    let [height, width] = padded;
                    return Err(format!(
                        "shards of {rows} x {columns} elements do not tile {whole}; give whole \
                         {name} that divide {height} x {width}"
                    ));
                }
                let cuts @ [down, across] = [0, 1].map(|axis| padded[axis] / shape[axis]);
                let needed = if self.by == By::Block { cuts } else { self.cuts(count, units) };
                if cuts != needed || down * across != count {
                    return Err(format!(
                        "shards of {rows} x {columns} elements cut it into {down} x {across}, and \
                         it is sharded by {} over {count} cores; give each core one shard",
                        format!("{:?}", self.by).to_lowercase()
                    ));
                }
                cuts
            }
        };
        if (0..2).any(|axis| !units[axis].is_multiple_of(cuts[axis])) {
            return Err(format!(
                "{whole} cannot be cut into {} x {} equal shards; give a number of cores that \
                 divides them",
                cuts[0], cuts[1]
            ));
        }
        let [down, across] = [0, 1].map(|axis| units[axis] / cuts[axis]);
        let pieces = if unit[1] == 1 { cuts[1] } else { 1 };
        Ok(Shards {
            cores: cores.into_iter().map(|core| core as usize).collect(),
            shape: [down * unit[0], across * unit[1]],
            across: cuts[1],
            pages: [down, if unit[1] == 1 { 1 } else { across }],
            pieces,
            page_bytes: geometry.page_bytes() / pieces,
        })
    }
}

/// Where the shards of a tensor are. Each is at the tensor's [address](super::Tensor::address) in its
/// core's L1, and has its pages row by row.
///
/// [`Session::sharded`](crate::Session::sharded) has an example.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shards {
    cores: Vec<usize>,
    shape: [usize; 2],
    /// The shards along the tensor's columns.
    across: usize,
    /// A shard's pages along each axis.
    pages: [usize; 2],
    /// The pages that a row of a tensor in rows is cut into. For tiles it is 1.
    pub(super) pieces: usize,
    pub(super) page_bytes: usize,
}

impl Shards {
    /// The core of each shard. The shards count row by row.
    pub fn cores(&self) -> &[usize] {
        &self.cores
    }

    /// The rows and the columns of a shard, in elements, with the padding of tiles.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The pages of a shard.
    pub fn pages(&self) -> usize {
        self.pages[0] * self.pages[1]
    }

    /// The L1 that a shard takes.
    pub fn bytes(&self) -> usize {
        self.pages().saturating_mul(self.stride())
    }

    pub(super) fn stride(&self) -> usize {
        self.page_bytes.next_multiple_of(ALIGNMENT)
    }

    /// Splits the bytes of the pages from `first` on into transfers: a core, an offset in its shard,
    /// and a range of those bytes.
    pub(super) fn transfers(
        &self,
        first: usize,
        bytes: usize,
    ) -> impl Iterator<Item = (u32, u32, Range<usize>)> {
        let ([down, across], size) = (self.pages, self.page_bytes);
        let (mut page, end) = (first, first + bytes / size);
        iter::from_fn(move || {
            let (row, column) = (page / (self.across * across), page % (self.across * across));
            let within = row % down * across + column % across;
            let neighbours = match (self.stride() == size, self.across) {
                (false, _) => 1,
                (true, 1) => self.pages() - within,
                (true, _) => across - column % across,
            };
            let (start, count) = ((page - first) * size, neighbours.min(end - page));
            page += count;
            (count > 0).then(|| {
                let core = self.cores[row / down * self.across + column / across];
                (core as u32, (within * self.stride()) as u32, start..start + count * size)
            })
        })
    }

    /// The compile arguments that tt-metal's `TensorAccessorArgs` reads: the kind, the distance
    /// between pages, the rank, the number of cores, the tensor's shape and a shard's in pages, and
    /// then a byte for each core's NoC y and x, with two cores in a word.
    pub(crate) fn accessor(&self, chip: &Description) -> Vec<u32> {
        let ([down, across], cores) = (self.pages, self.cores.len());
        let sizes = [
            self.stride(),
            2,
            cores,
            cores / self.across * down,
            self.across * across,
            down,
            across,
        ];
        let place = |&core: &usize| {
            let (x, y) = chip.noc(core as u32);
            x << 8 | y
        };
        let pair = |cores: &[usize]| cores.iter().rfold(0, |word, core| word << 16 | place(core));
        let sizes = sizes.into_iter().map(|size| size as u32);
        iter::once(ACCESSOR_SHARDED).chain(sizes).chain(self.cores.chunks(2).map(pair)).collect()
    }
}
