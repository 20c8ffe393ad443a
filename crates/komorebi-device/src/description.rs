//! What a device says about itself.

use std::{fmt, ops::Range, str::FromStr};

use komorebi_tile::ParseError;

/// The rectangle of cores that run programs. Core `n` is in column `n % columns` and row `n / columns`.
///
/// ```
/// # use komorebi_device::Grid;
/// assert_eq!("6x2".parse(), Ok(Grid::new(6, 2)));
/// assert_eq!(Grid::new(6, 2).cores(), 12);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Grid {
    /// Cores in a row.
    pub columns: u32,
    /// Cores in a column.
    pub rows: u32,
}

impl Grid {
    /// The most columns, and the most rows, that the runtime can address.
    #[doc(hidden)]
    pub const MAX_SIDE: u32 = 16;

    /// A grid of that size. A session checks it against its target when it opens.
    pub const fn new(columns: u32, rows: u32) -> Self {
        Self { columns, rows }
    }

    /// The number of cores.
    pub const fn cores(self) -> u32 {
        self.columns.saturating_mul(self.rows)
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.columns, self.rows)
    }
}

impl FromStr for Grid {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        text.split_once(['x', 'X'])
            .and_then(|(w, h)| Some(Self::new(w.trim().parse().ok()?, h.trim().parse().ok()?)))
            .ok_or_else(|| {
                ParseError::new("grid", text, "write columns and rows, such as `12x10`".into())
            })
    }
}

/// Something that only some targets can do.
///
/// `Session::supports` asks for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Capability {
    /// Times come from a model of the card, not from a clock.
    ModelledTime,
    /// A deadlock is reported at once, and reports carry source lines.
    SourceReports,
    /// `DPRINT` in a kernel reaches the host's standard output.
    KernelPrints,
    /// Compute kernels can use `km::Vector`, for true f32 and f64 arithmetic.
    Vectors,
    /// C programs can run on the X280 cores.
    Threads,
    /// The packer can add to what L1 holds (`pack_reconfig_l1_acc`).
    PackerAccumulation,
    /// Compute can work on tiles of fewer than 32 rows. Every target can.
    ShortTiles,
}

/// The kind of processor that runs a target's kernels. Ops choose their tuning constants by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    /// Tenstorrent's cores, real or simulated.
    Tensix,
    /// The host's CPU.
    Host,
    /// An NVIDIA GPU, with the compute capability that kernels are compiled for: 90 for sm_90.
    Gpu(u32),
}

/// The chip behind a [`Device`](crate::Device).
///
/// Cores are numbered as in [`Grid`]. One more core, number `grid.cores()`, lies outside the
/// rectangle and runs the dispatcher.
#[derive(Clone, Debug)]
pub struct Description {
    /// What runs the kernels.
    pub processor: Processor,
    /// The cores that run programs.
    pub grid: Grid,
    /// The ranges of columns within which a broadcast must stay.
    pub panels: Vec<Range<u32>>,
    /// The NoC x of each column, as kernels use it on both NoCs. Rising, and below 64.
    pub noc_x: Vec<u32>,
    /// The NoC y of each row. Rising, and below 64.
    pub noc_y: Vec<u32>,
    /// The NoC x and y of the dispatcher's core.
    pub dispatcher_noc: (u32, u32),
    /// The L1 addresses that are free for buffers (from the start) and the SDK (from the end).
    pub l1: Range<u32>,
    /// DRAM banks. Page `p` of a tensor is in bank `p % dram_banks`.
    pub dram_banks: u32,
    /// DRAM that can be allocated, over all banks.
    pub dram_bytes: u64,
    /// What this target can do.
    pub capabilities: Vec<Capability>,
}

impl Description {
    /// The number of the dispatcher's core.
    pub fn dispatcher(&self) -> u32 {
        self.grid.cores()
    }

    /// The NoC x and y of a core of the grid, or of the dispatcher's core.
    pub fn noc(&self, core: u32) -> (u32, u32) {
        if core >= self.dispatcher() {
            return self.dispatcher_noc;
        }
        let (column, row) = (core % self.grid.columns, core / self.grid.columns);
        (self.noc_x[column as usize], self.noc_y[row as usize])
    }
}
