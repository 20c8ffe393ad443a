//! Tensors: arrays in the device's memory, cut into pages.

mod access;
mod element;
mod packing;
mod pages;
mod panels;
mod poison;
mod shards;
mod transfer;
mod view;

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use komorebi_device::{Allocation, Space};
use komorebi_tile::{Geometry, Paging};

pub(crate) use access::{Access, MemoryId, conflict, sorted, written};
pub use element::Element;
pub(crate) use packing::Packing;
pub(crate) use pages::{Pages, ranges_meet};
pub use panels::pack;
pub use shards::{Sharding, Shards};
pub(crate) use transfer::host_zeros;
pub use transfer::index_of;

use crate::{Error, Format, Result, chip::Chip};

/// How a tensor is cut into pages, and where they are.
///
/// ```
/// use komorebi::{Format, Layout, Session};
///
/// let session = Session::open()?;
/// let pages = |layout| session.zeros_in([8, 64], Format::F32, layout).map(|tensor| tensor.pages());
/// assert_eq!([pages(Layout::Tile)?, pages(Layout::ShortTile(4))?, pages(Layout::Row)?], [2, 4, 8]);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// The last two axes are padded with zeros to multiples of 32, and each 32 x 32 tile is a page in
    /// DRAM: row by row, and each as four 16 x 16 faces. One axis alone is a single row.
    #[default]
    Tile,
    /// The same, with tiles of 1, 2, 4, 8 or 16 rows.
    ShortTile(u32),
    /// Each row of the last axis is a page in DRAM.
    Row,
    /// The shape is `[cores, words]`, and row `i` is in the L1 of core `i`, all at one address. For
    /// other shapes and for tiles in L1, see [`Sharding`].
    Sharded,
}

/// An array in a session's memory. Clones are the same tensor, and its views ([`reshape`](Self::reshape),
/// [`slice`](Self::slice) and [`split`](Self::split)) are tensors that share that memory.
///
/// Reading and writing work during a run too: they first wait for the commands submitted so far.
/// When the last clone or view is dropped the memory is freed, but not before those commands have ended.
///
/// ```
/// use komorebi::{Format, Session, ndarray::{Array2, array}};
///
/// let tensor = Session::open()?.zeros([3, 2], Format::Bf16)?;
/// tensor.write_rows(1, &array![[1, 2], [3, 4]])?;
/// let all: Array2<f32> = tensor.read()?;
/// assert_eq!(all, array![[0.0, 0.0], [1.0, 2.0], [3.0, 4.0]]);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone)]
pub struct Tensor(Arc<View>);

struct View {
    memory: Arc<Memory>,
    shape: Vec<usize>,
    layout: Layout,
    geometry: Geometry,
    pages: Pages,
    packing: OnceLock<Packing>,
}

struct Memory {
    chip: Arc<Chip>,
    /// An empty tensor and a temporary have no memory, and address 0.
    allocation: Allocation,
    id: MemoryId,
    shards: Option<Shards>,
}

/// The memory that a new tensor gets.
#[derive(Clone, Copy)]
pub(crate) enum Home<'a> {
    /// What its layout says.
    Allocated,
    Shards(&'a Sharding),
    /// None, since it is a temporary with this id.
    Temporary(MemoryId),
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.allocation.address != 0 {
            self.chip.free_when_unused(self.allocation);
        }
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shape, format, layout) = (self.shape(), self.format(), self.layout());
        write!(f, "Tensor({shape:?}, {format}, {layout:?}, at {:#x})", self.address())
    }
}

impl Tensor {
    /// A tensor whose content is unspecified.
    pub(crate) fn allocate(
        chip: &Arc<Chip>,
        shape: &[usize],
        format: Format,
        layout: Layout,
    ) -> Result<Self> {
        Self::new(chip, shape, format, layout, Home::Allocated)
    }

    pub(crate) fn new(
        chip: &Arc<Chip>,
        shape: &[usize],
        format: Format,
        layout: Layout,
        home: Home<'_>,
    ) -> Result<Self> {
        let _span = tracing::debug_span!("allocate", ?shape, %format).entered();
        let refuse = |why: String| {
            Error::shape(format!("a tensor of {format} with shape {shape:?} cannot be made: {why}"))
        };
        // An empty tensor takes no memory whatever its other axes are, but ndarray must be able to hold its shape.
        let mut lengths = shape.iter().map(|&length| isize::try_from(length.max(1)).ok());
        if shape.contains(&0)
            && lengths.try_fold(1, |all, length| length?.checked_mul(all)).is_none()
        {
            return Err(refuse("its other axes are too long, even for an empty array".into()));
        }
        let paging = match layout {
            Layout::Tile => Paging::Tiles { rows: 32 },
            Layout::ShortTile(rows) => Paging::Tiles { rows },
            Layout::Row | Layout::Sharded => Paging::Rows,
        };
        let geometry =
            Geometry::of_shape(shape, format, paging).map_err(|error| refuse(error.to_string()))?;
        let bytes = geometry.pages().saturating_mul(geometry.page_bytes()) as u64;
        let description = chip.description();
        let (Ok(pages), Ok(page_bytes)) =
            (geometry.pages().try_into(), geometry.page_bytes().try_into())
        else {
            return Err(Error::OutOfDram { needed: bytes, largest: description.dram_bytes });
        };
        let cores = description.grid.cores();
        let mut allocation = Allocation { space: Space::Dram, address: 0, pages, page_bytes };
        let mut shards = None;
        if let Home::Shards(sharding) = home {
            if layout == Layout::Sharded {
                return Err(refuse(
                    "a shard holds tiles or rows; give one of those layouts".into(),
                ));
            }
            let shards = shards.insert(sharding.of(&geometry, description.grid).map_err(refuse)?);
            let ([rows, columns], pieces) = (shards.shape(), shards.pieces as u32);
            let what = format!("a shard of {rows} x {columns} elements of {format}");
            let address = chip.allocate_l1(shards.bytes() as u64, &what)?;
            let (pages, page_bytes) = (pages * pieces, page_bytes / pieces);
            allocation = Allocation { space: Space::L1, address, pages, page_bytes };
        } else if layout == Layout::Sharded && (shape.len() != 2 || pages > cores) {
            return Err(refuse(format!(
                "a sharded tensor is [cores, words], with at most {cores} cores"
            )));
        } else if bytes == 0 {
            allocation.pages = 0;
        } else if let Home::Temporary(_) = home {
            if layout == Layout::Sharded {
                return Err(refuse("a temporary is in DRAM, and cannot be sharded".into()));
            } else if bytes > description.dram_bytes {
                return Err(Error::OutOfDram { needed: bytes, largest: description.dram_bytes });
            }
        } else if layout == Layout::Sharded {
            allocation.space = Space::L1;
            allocation.address = chip.allocate_l1(page_bytes.into(), "the sharded tensor")?;
        } else {
            allocation = chip.to_sdk_result(chip.device.allocate(pages, page_bytes))?;
        }
        if allocation.address != 0 {
            // The chip reads a tensor of integers by its allocation alone, to look for addresses.
            chip.add_tensor(allocation, if shards.is_some() { Format::U8 } else { format });
        }
        let id =
            if let Home::Temporary(id) = home { id } else { MemoryId::Address(allocation.address) };
        let memory = Arc::new(Memory { chip: Arc::clone(chip), allocation, id, shards });
        let (shape, pages) = (shape.to_vec(), Pages::neighbours(0, allocation.pages));
        let packing = OnceLock::new();
        Ok(Self(Arc::new(View { memory, shape, layout, geometry, pages, packing })))
    }

    fn chip(&self) -> &Arc<Chip> {
        &self.0.memory.chip
    }

    /// All the memory that it is a view of. A temporary has none that the host can use.
    fn allocation(&self) -> Result<&Allocation> {
        match self.0.memory.id {
            MemoryId::Address(_) => Ok(&self.0.memory.allocation),
            MemoryId::Temporary { .. } => Err(Error::shape(
                "the tensor is a temporary, which only the typed arguments of its own sequence can \
                 use; for values that must outlast the sequence, use a tensor of the session",
            )),
        }
    }

    /// For a temporary or a view of one, its sequence and its index there.
    pub(crate) fn temporary(&self) -> Option<(u64, usize)> {
        match self.0.memory.id {
            MemoryId::Temporary { sequence, index } => Some((sequence, index)),
            MemoryId::Address(_) => None,
        }
    }

    /// The same view of a temporary, in the memory of a tensor with at least as many such pages.
    pub(crate) fn placed_in(&self, home: &Self) -> Self {
        let View { shape, layout, geometry, pages, packing, .. } = &*self.0;
        let (memory, shape, packing) = (Arc::clone(&home.0.memory), shape.clone(), packing.clone());
        let (layout, geometry, pages) = (*layout, *geometry, *pages);
        Self(Arc::new(View { memory, shape, layout, geometry, pages, packing }))
    }

    pub(crate) fn access(&self, reads: bool, writes: bool) -> Access {
        Access { memory: self.0.memory.id, pages: self.0.pages, reads, writes }
    }

    /// Whether the two have a page in common.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.memory, &other.0.memory) && self.0.pages.overlaps(other.0.pages)
    }

    /// Whether the two have the same pages in the same order.
    pub(crate) fn coincides(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.memory, &other.0.memory) && self.0.pages == other.0.pages
    }

    /// Its address, if that alone finds its pages. An error calls it `what`.
    pub(crate) fn plain_address(&self, what: &dyn Fn() -> String) -> Result<u32> {
        let (address, pages) = (self.allocation()?.address, self.0.pages);
        if (pages.first, pages.run) == (0, 0) {
            return Ok(if pages.count == 0 { 0 } else { address });
        }
        Err(Error::shape(format!(
            "{} is a slice, and an address alone finds only the leading pages of a tensor; pass it \
             as a typed argument (`km::In`, `km::Out` or `km::InOut`), or copy it first",
            what()
        )))
    }

    pub(crate) fn packing(&self) -> Option<Packing> {
        self.0.packing.get().copied()
    }

    /// Marks a tensor that has just been made.
    pub(crate) fn packed_as(self, packing: Packing) -> Self {
        self.0.packing.get_or_init(|| packing);
        self
    }

    pub(crate) fn belongs_to(&self, chip: &Arc<Chip>) -> bool {
        Arc::ptr_eq(self.chip(), chip)
    }

    /// The shape, without padding.
    pub fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    /// The format of its elements on the device.
    pub fn format(&self) -> Format {
        self.0.geometry.format()
    }

    /// How it is cut into pages.
    pub fn layout(&self) -> Layout {
        self.0.layout
    }

    /// Where its shards are, if it was made with a [`Sharding`].
    pub fn shards(&self) -> Option<&Shards> {
        self.0.memory.shards.as_ref()
    }

    pub(crate) fn is_in_l1(&self) -> bool {
        self.layout() == Layout::Sharded || self.shards().is_some()
    }

    /// The compile arguments of its `TensorAccessorArgs`, if it has shards.
    pub(crate) fn sharded_accessor(&self) -> Option<Vec<u32>> {
        self.shards().map(|shards| shards.accessor(self.chip().description()))
    }

    /// The pages of each page of its geometry. Sharding by width or block cuts a row into several.
    fn pieces(&self) -> usize {
        self.shards().map_or(1, |shards| shards.pieces)
    }

    /// The address that kernels use. Passing the tensor itself as an argument gives this value, and
    /// also checks that it is of the right session.
    ///
    /// An empty tensor and a sequence's temporary have none, and give 0. So does a slice, unless it
    /// is the leading pages of its tensor: only a typed argument can describe any other.
    pub fn address(&self) -> u32 {
        self.plain_address(&String::new).unwrap_or(0)
    }

    /// The number of pages.
    pub fn pages(&self) -> usize {
        self.0.pages.count as usize
    }

    /// The bytes of one page.
    pub fn page_bytes(&self) -> usize {
        self.0.geometry.page_bytes() / self.pieces()
    }

    /// The bytes that a kernel's page read or write moves: a page, rounded up to a multiple of 64, or
    /// with [`shards`](Self::shards) of 16.
    pub fn aligned_page_bytes(&self) -> usize {
        self.shards().map_or(self.0.memory.allocation.stride() as usize, Shards::stride)
    }
}
