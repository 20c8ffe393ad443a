//! Tensors: arrays in the device's memory, cut into pages.

mod element;
mod packing;
mod panels;
mod poison;
mod transfer;

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use komorebi_device::{Allocation, Space};
use komorebi_tile::{Geometry, Paging};

pub use element::Element;
pub(crate) use packing::Packing;
pub use panels::pack;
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
    /// The shape is `[cores, words]`, and row `i` is in the L1 of core `i`, all at one address.
    Sharded,
}

/// An array in a session's memory. Clones are the same tensor.
///
/// Reading and writing work during a run too: they first wait for the commands submitted so far.
/// When the last clone is dropped the memory is freed, but not before those commands have ended.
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
pub struct Tensor(Arc<Storage>);

struct Storage {
    chip: Arc<Chip>,
    shape: Vec<usize>,
    layout: Layout,
    geometry: Geometry,
    /// An empty tensor has no memory, and address 0.
    allocation: Allocation,
    packing: OnceLock<Packing>,
}

impl Drop for Storage {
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
        if layout == Layout::Sharded && (shape.len() != 2 || pages > cores) {
            return Err(refuse(format!(
                "a sharded tensor is [cores, words], with at most {cores} cores"
            )));
        } else if bytes == 0 {
            allocation.pages = 0;
        } else if layout == Layout::Sharded {
            allocation.space = Space::L1;
            allocation.address = chip.allocate_l1(page_bytes.into(), "the sharded tensor")?;
        } else {
            allocation = chip.to_sdk_result(chip.device.allocate(pages, page_bytes))?;
        }
        if allocation.pages > 0 {
            chip.add_tensor(allocation, format);
        }
        let (chip, shape, packing) = (Arc::clone(chip), shape.to_vec(), OnceLock::new());
        Ok(Self(Arc::new(Storage { chip, shape, layout, geometry, allocation, packing })))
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
        Arc::ptr_eq(&self.0.chip, chip)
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

    /// The address that kernels use. Passing the tensor itself as an argument gives this value, and
    /// also checks that it is of the right session.
    pub fn address(&self) -> u32 {
        self.0.allocation.address
    }

    /// The number of pages.
    pub fn pages(&self) -> usize {
        self.0.allocation.pages as usize
    }

    /// The bytes of one page.
    pub fn page_bytes(&self) -> usize {
        self.0.geometry.page_bytes()
    }

    /// The bytes that a kernel's page read or write moves: a page, rounded up to a multiple of 64.
    pub fn aligned_page_bytes(&self) -> usize {
        self.0.allocation.stride() as usize
    }
}
