//! What a device is asked to run: kernels, buffers and settings for ranges of cores, and threads.

use std::{
    ops::Range,
    path::PathBuf,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use komorebi_tile::{Fidelity, Format};

use crate::{Cache, DeviceError, Kernel, shown};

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
    /// The values of `get_compile_time_arg_val`.
    pub compile_args: Vec<u32>,
    /// The values of `get_arg_val`: one list for each core of its program.
    pub args: Vec<Vec<u32>>,
    /// A reader's or a writer's `noc_index`. The two of a program differ.
    pub noc: u8,
    /// `None` leaves the target's default.
    pub optimization: Option<Optimization>,
    /// It is one of the runtime's own kernels, which report their modelled time themselves.
    pub runtime: bool,
}

impl KernelSpec {
    /// The most arguments on one core, counting the runtime's and the common ones: tt-metal's
    /// `max_runtime_args`. The SDK checks both limits, so a device need not.
    pub const MAX_ARGS: usize = 341;
    /// The most compile arguments: as many as fit on a compiler's command line.
    pub const MAX_COMPILE_ARGS: usize = 4096;

    /// A user's kernel with no arguments, macros or include folders.
    pub fn new(kernel: Kernel, source: PathBuf, compile_timeout: Duration) -> Self {
        Self {
            kernel,
            source,
            epilogue: None,
            compile_timeout,
            include_dirs: Vec::new(),
            defines: Vec::new(),
            compile_args: Vec::new(),
            args: Vec::new(),
            noc: (kernel == Kernel::Writer).into(),
            optimization: None,
            runtime: false,
        }
    }

    /// The error for its compiler's message.
    pub fn compile_error(&self, cache: &Cache, message: String) -> DeviceError {
        let path = shown(cache, &self.source.to_string_lossy()).into();
        DeviceError::Compile { kernel: self.kernel, path, message }
    }
}

/// A circular buffer, present on each core of its program.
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
    /// `copy_tile` copies its f32 values to the DST registers without truncating them to tf32.
    pub unpack_to_registers: bool,
    /// Whose memory it uses.
    pub place: BufferPlace,
}

/// Where a circular buffer lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant says what its field is")]
pub enum BufferPlace {
    /// In memory of its own, behind the program's earlier buffers.
    #[default]
    Own,
    /// In that of the buffer with this index, which has its own and is at least as large.
    Buffer { index: u32 },
    /// Over the sharded tensor at this address, whose values it starts with.
    Tensor { address: u32 },
}

impl BufferSpec {
    /// Buffers start at multiples of this.
    pub const ALIGN: u32 = 64;
    /// Every [`index`](Self::index) is below this, as on a Blackhole.
    pub const INDICES: u32 = 64;

    /// The size of all its pages.
    pub fn bytes(&self) -> u64 {
        u64::from(self.page_bytes) * u64::from(self.pages)
    }

    /// The L1 that the buffer takes for itself, with its padding.
    pub fn footprint(&self) -> u64 {
        if self.place == BufferPlace::Own {
            self.bytes().next_multiple_of(Self::ALIGN.into())
        } else {
            0
        }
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
    /// Its times are not wanted, so a target that models them need not.
    pub untimed: bool,
}

/// A program on a range of cores.
///
/// Programs of one launch may share cores, and then each has all three kernels. Such a core starts
/// in the first that has it, and goes on to another when its writer has called `target::switch_to`.
#[derive(Clone, Debug)]
pub struct ProgramSpec {
    /// Its name, for reports.
    pub name: String,
    /// Core numbers, as in [`Description`](crate::Description).
    pub cores: Range<u32>,
    /// At most one for each [`Kernel`].
    pub kernels: Vec<KernelSpec>,
    /// The SDK has checked that they fit in L1.
    pub buffers: Vec<BufferSpec>,
    /// The initial value of each semaphore, by id.
    pub semaphores: Vec<u32>,
    /// Settings for the compute kernel.
    pub compute: ComputeSpec,
}

impl ProgramSpec {
    /// The most semaphores that a program has, as on a Blackhole.
    pub const MAX_SEMAPHORES: usize = 16;

    /// The most programs that one core may have.
    pub const MAX_ON_A_CORE: usize = 32;

    /// Whether another of these programs has one of its cores.
    pub fn is_shared(&self, all: &[Self]) -> bool {
        let overlaps =
            |it: &&Self| it.cores.start < self.cores.end && self.cores.start < it.cores.end;
        all.iter().filter(overlaps).count() > 1
    }

    /// Each buffer with its address. Those with memory of their own lie in their order from the start
    /// of free L1.
    pub fn buffers_from(&self, l1_start: u32) -> impl Iterator<Item = (u32, &BufferSpec)> {
        let own_address = move |index| {
            let before = self.buffers.iter().take_while(|buffer| buffer.index != index);
            l1_start + before.map(BufferSpec::footprint).sum::<u64>() as u32
        };
        self.buffers.iter().map(move |buffer| match buffer.place {
            BufferPlace::Own => (own_address(buffer.index), buffer),
            BufferPlace::Buffer { index } => (own_address(index), buffer),
            BufferPlace::Tensor { address } => (address, buffer),
        })
    }

    /// Whether a buffer is one of several in the same memory of their own.
    pub fn shares_memory(&self, buffer: &BufferSpec) -> bool {
        let its_memory = BufferPlace::Buffer { index: buffer.index };
        matches!(buffer.place, BufferPlace::Buffer { .. })
            || self.buffers.iter().any(|other| other.place == its_memory)
    }
}

/// A C program for the four cores of each of some clusters. The target supplies `kmx.h`'s functions.
#[derive(Clone, Debug)]
pub struct ThreadSpec {
    /// From 1 to 3. No other thread of the launch has them.
    pub clusters: Vec<u32>,
    /// The absolute path of a file that defines `kmx_main`.
    pub source: PathBuf,
    /// How long the compiler may take.
    pub compile_timeout: Duration,
    /// Absolute folders to search for its headers.
    pub include_dirs: Vec<PathBuf>,
    /// The absolute folder with `kmx.h` and the ABI.
    pub runtime_dir: PathBuf,
    /// Macros. Names are identifiers, and values hold no line break.
    pub defines: Vec<(String, String)>,
    /// The address of each core's `km_thread_t`.
    pub block: u32,
}

/// Calls `compile` for every kernel of the programs, in parallel. The results are in their order.
pub fn compile_each<T: Send + Sync>(
    programs: &[ProgramSpec],
    compile: impl Fn(&KernelSpec, &ProgramSpec) -> Result<T, DeviceError> + Sync,
) -> Result<Vec<T>, DeviceError> {
    let kernels = programs.iter().flat_map(|it| it.kernels.iter().map(move |kernel| (kernel, it)));
    let jobs: Vec<_> =
        kernels.map(|(kernel, program)| (kernel, program, OnceLock::new())).collect();
    let (next, span) = (AtomicUsize::new(0), tracing::Span::current());
    let work = || {
        let _span = span.enter();
        while let Some((kernel, program, result)) = jobs.get(next.fetch_add(1, Relaxed)) {
            result.get_or_init(|| compile(kernel, program));
        }
    };
    thread::scope(|scope| {
        for _ in 1..thread::available_parallelism().map_or(1, usize::from).min(jobs.len()) {
            // If a thread cannot be started, the others do its share.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    let results = jobs.into_iter().map(|(kernel, program, result)| match result.into_inner() {
        Some(result) if !result.as_ref().is_err_and(DeviceError::is_exceeded_limit) => result,
        // Under a low limit on descriptors or processes, one compiler at a time may still fit.
        _ => compile(kernel, program),
    });
    results.collect()
}
