//! What a device is asked to run: kernels, buffers and settings for ranges of cores.

use std::{fmt, ops::Range, path::PathBuf, time::Duration};

use komorebi_tile::{Fidelity, Format};

/// One of the three kernels of a core. There will never be a fourth, so a `match` needs no `_`.
///
/// ```
/// # use komorebi_device::Kernel;
/// assert_eq!(Kernel::ALL.map(Kernel::name), ["reader", "compute", "writer"]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kernel {
    /// The first data-movement processor, on NoC 0.
    Reader,
    /// The unpack, math and pack processors.
    Compute,
    /// The second data-movement processor, on NoC 1.
    Writer,
}

impl Kernel {
    /// All three, in the order that data flows through them.
    pub const ALL: [Self; 3] = [Self::Reader, Self::Compute, Self::Writer];

    /// `reader`, `compute` or `writer`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Reader => "reader",
            Self::Compute => "compute",
            Self::Writer => "writer",
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// How hard a card's compiler optimises a kernel. The emulator's flags are fixed, since its
/// modelled times depend on them.
///
/// `ProgramBuilder::optimization` sets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the compiler flag of the same name")]
pub enum Optimization {
    O0,
    O1,
    O2,
    O3,
    Os,
    Ofast,
    Oz,
}

/// One kernel source and all that goes into compiling and starting it.
#[derive(Clone, Debug)]
pub struct KernelSpec {
    /// Which processor runs it.
    pub kernel: Kernel,
    /// The absolute path of a file that defines `void kernel_main()`.
    pub source: PathBuf,
    /// A generated file to compile after the source, in the same translation unit. It has the
    /// assertions that confirm the handlers' numbers.
    pub epilogue: Option<PathBuf>,
    /// How long the compiler may take.
    pub compile_timeout: Duration,
    /// Absolute folders to search for headers, before the target's own.
    pub include_dirs: Vec<PathBuf>,
    /// Macros. Names are identifiers, and values hold no line break.
    pub defines: Vec<(String, String)>,
    /// The words of `get_compile_time_arg_val`.
    pub compile_args: Vec<u32>,
    /// The words of `get_arg_val`: one list for each core of the group.
    pub args: Vec<Vec<u32>>,
    /// `None` leaves the target's default.
    pub optimization: Option<Optimization>,
    /// The kernel is all runtime code, which charges its own modelled time.
    pub runtime: bool,
}

/// A circular buffer, present on each core of its group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferSpec {
    /// The number by which kernels name it.
    pub index: u32,
    /// The format of its pages.
    pub format: Format,
    /// The height of its tiles: 32, or a short tile's.
    pub tile_rows: u32,
    /// Bytes in a page.
    pub page_bytes: u32,
    /// Its capacity.
    pub pages: u32,
    /// `copy_tile` takes its f32 values to the registers whole.
    pub unpack_to_registers: bool,
}

impl BufferSpec {
    /// Buffers start at multiples of this.
    pub const ALIGN: u32 = 64;

    /// The L1 that the buffer takes, with its padding.
    pub fn footprint(&self) -> u64 {
        (u64::from(self.page_bytes) * u64::from(self.pages)).next_multiple_of(Self::ALIGN.into())
    }
}

/// The settings of a compute kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ComputeSpec {
    /// Phases of the multiplier.
    pub fidelity: Fidelity,
    /// tt-metal's `fp32_dest_acc_en`.
    pub fp32_accumulate: bool,
    /// tt-metal's `dst_full_sync_en`.
    pub full_sync: bool,
    /// tt-metal's `math_approx_mode`.
    pub approximate: bool,
    /// tt-metal's `bfp8_pack_precise`.
    pub precise_bfp8: bool,
    /// It uses `km::Vector`. Only a target with that capability is given such a kernel.
    pub vectors: bool,
}

/// A range of cores that run the same kernels. The groups of one launch do not overlap.
#[derive(Clone, Debug)]
pub struct CoreGroup {
    /// The program's name, for reports.
    pub name: String,
    /// Core numbers, as in [`Description`](crate::Description).
    pub cores: Range<u32>,
    /// At most one for each [`Kernel`].
    pub kernels: Vec<KernelSpec>,
    /// Placed in this order from the start of free L1. They are known to fit.
    pub buffers: Vec<BufferSpec>,
    /// First values, by id.
    pub semaphores: Vec<u32>,
    /// Settings for the compute kernel.
    pub compute: ComputeSpec,
}
