//! Sessions: the public face of one open chip.

mod builder;
mod kept;
mod settings;

use std::{ops::Range, path::PathBuf, sync::Arc, time::Duration};

use komorebi_device::{Processor, lock};
use ndarray::{AsArray, Dimension, Ix2};

pub use builder::SessionBuilder;
pub use settings::Arithmetic;

use crate::{
    Capability, Checked, Command, Elapsed, Element, Error, Format, Grid, Layout, Load, Panels,
    Program, Report, Result, Run, Sharding, Target, Tensor, base::abi, chip::Chip, program::Launch,
    run::launch, trace::Trace, values::tensor::Home,
};

/// One open chip, with its memory and at most one run at a time.
///
/// Clones are the same session. It closes when they, its tensors and its run are all gone. Each
/// session on the emulator is a chip of its own.
///
/// ```
/// use komorebi::{Capability, Format, Session};
///
/// let session = Session::open()?;
/// println!("{} has {} cores, as {}", session.target(), session.cores(), session.grid());
/// let format = if session.supports(Capability::Vectors) { Format::F64 } else { Format::F32 };
/// assert_eq!(session.zeros([40, 70], format)?.pages(), 2 * 3);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Session {
    pub(crate) chip: Arc<Chip>,
    kept: kept::KeptRun,
}

impl Session {
    /// What runs the kernels.
    pub fn target(&self) -> Target {
        self.chip.target
    }

    /// Whether the target can do something.
    pub fn supports(&self, capability: Capability) -> bool {
        self.chip.description().capabilities.contains(&capability)
    }

    /// The name and version of the target's kernel compiler, or why there is none.
    pub fn toolchain(&self) -> Result<String> {
        self.chip.to_sdk_result(self.chip.device.toolchain())
    }

    /// On `cuda`, the compute capability that kernels are compiled for: 90 for sm_90. It is the
    /// GPU's, unless `KOMOREBI_CUDA_ARCH` names an older one.
    pub fn cuda_architecture(&self) -> Option<u32> {
        if let Processor::Gpu(architecture) = self.processor() { Some(architecture) } else { None }
    }

    pub(crate) fn processor(&self) -> Processor {
        self.chip.description().processor
    }

    /// The folder of compiled kernels and tuning records (`KOMOREBI_CACHE`).
    pub fn cache_folder(&self) -> Result<PathBuf> {
        self.chip.to_sdk_result(komorebi_device::Cache::open()).map(|cache| cache.root().to_owned())
    }

    /// The rectangle of cores that run programs.
    pub fn grid(&self) -> Grid {
        self.chip.description().grid
    }

    /// The number of cores in the grid.
    pub fn cores(&self) -> usize {
        self.grid().cores() as usize
    }

    /// The ranges of columns within which a broadcast must stay.
    pub fn panels(&self) -> Vec<Range<usize>> {
        let panels = self.chip.description().panels.iter();
        panels.map(|panel| panel.start as usize..panel.end as usize).collect()
    }

    /// The x and y that `get_noc_addr` takes for a core, if there is such a core.
    pub fn noc_coordinates(&self, core: usize) -> Option<(u32, u32)> {
        (core < self.cores()).then(|| self.chip.description().noc(core as u32))
    }

    /// The bytes of each core's L1 that buffers, sharded tensors and the runtime share.
    pub fn l1_bytes(&self) -> usize {
        self.chip.description().l1.len()
    }

    /// The bytes that the buffers of the next load can take on each core: what the runtime and the
    /// sharded tensors leave. Typed arguments take a little of that: the largest struct of the load, for
    /// each of the 16 commands that can be in flight.
    pub fn buffer_bytes(&self) -> usize {
        let taken = lock(&self.chip.tensors).lowest_in_l1();
        let l1 = &self.chip.description().l1;
        let room = taken.unwrap_or(l1.end / 64 * 64) - l1.start.next_multiple_of(64);
        (room as usize).saturating_sub(size_of::<abi::Control>().next_multiple_of(64))
    }

    /// The bytes of DRAM that tensors can use.
    pub fn dram_bytes(&self) -> u64 {
        self.chip.description().dram_bytes
    }

    /// Puts an array in DRAM as 32 x 32 tiles, padded with zeros. Any view will do: transposed,
    /// sliced or reversed. Floats are rounded to the format; an integer format refuses a value that
    /// it cannot hold.
    ///
    /// ```
    /// use komorebi::{Format, Session, ndarray::{Array2, array}};
    ///
    /// let numbers = array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
    /// let tensor = Session::open()?.tensor(numbers.t(), Format::Bf16)?;
    /// let back: Array2<f64> = tensor.read()?;
    /// assert_eq!(back, numbers.t());
    /// # Ok::<(), komorebi::Error>(())
    /// ```
    pub fn tensor<'a, T: Element, D: Dimension>(
        &self,
        array: impl AsArray<'a, T, D>,
        format: Format,
    ) -> Result<Tensor> {
        self.tensor_in(array, format, Layout::Tile)
    }

    /// Like [`tensor`](Self::tensor), in any layout.
    pub fn tensor_in<'a, T: Element, D: Dimension>(
        &self,
        array: impl AsArray<'a, T, D>,
        format: Format,
        layout: Layout,
    ) -> Result<Tensor> {
        let array = array.into().into_dyn();
        self.allocate(array.shape(), format, layout)?.filled(array)
    }

    /// Makes a tiled tensor of zeros.
    pub fn zeros(&self, shape: impl AsRef<[usize]>, format: Format) -> Result<Tensor> {
        self.zeros_in(shape, format, Layout::Tile)
    }

    /// Like [`zeros`](Self::zeros), in any layout.
    pub fn zeros_in(
        &self,
        shape: impl AsRef<[usize]>,
        format: Format,
        layout: Layout,
    ) -> Result<Tensor> {
        self.allocate(shape.as_ref(), format, layout)?.cleared()
    }

    /// Like [`tensor_in`](Self::tensor_in), with the tensor in equal shards in the L1 of some cores.
    ///
    /// A kernel reaches any shard through the tensor's [accessor](crate::ProgramBuilder::accessor),
    /// and its own through a [buffer that lies over it](crate::ProgramBuilder::buffer_over). A shard's
    /// room is set aside on every core.
    ///
    /// ```
    /// use komorebi::{Format, Layout, Program, Session, Sharding, ndarray::Array2};
    ///
    /// let (session, ones) = (Session::open()?, Array2::<f32>::ones((128, 64)));
    /// let a = session.sharded(&ones, Format::Bf16, Layout::Tile, &Sharding::block(0..4))?;
    /// let shards = a.shards().unwrap();
    /// assert_eq!((shards.shape(), shards.pages(), shards.cores()), ([64, 32], 2, &[0, 1, 2, 3][..]));
    /// let program = Program::builder("add").cores(0..4).buffer_over(0, &a);
    /// # Ok::<(), komorebi::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Shape`] if the shards do not tile the tensor, and [`Error::OutOfL1`] if one does not
    /// fit.
    pub fn sharded<'a, T: Element, D: Dimension>(
        &self,
        array: impl AsArray<'a, T, D>,
        format: Format,
        layout: Layout,
        sharding: &Sharding,
    ) -> Result<Tensor> {
        let array = array.into().into_dyn();
        self.evict();
        Tensor::new(&self.chip, array.shape(), format, layout, Home::Shards(sharding))?
            .filled(array)
    }

    /// Like [`sharded`](Self::sharded), for a tensor of zeros.
    pub fn sharded_zeros(
        &self,
        shape: impl AsRef<[usize]>,
        format: Format,
        layout: Layout,
        sharding: &Sharding,
    ) -> Result<Tensor> {
        self.evict();
        Tensor::new(&self.chip, shape.as_ref(), format, layout, Home::Shards(sharding))?.cleared()
    }

    fn allocate(&self, shape: &[usize], format: Format, layout: Layout) -> Result<Tensor> {
        if layout == Layout::Sharded {
            self.evict();
        }
        Tensor::allocate(&self.chip, shape, format, layout)
    }

    /// Packs a matrix with any strides into [`Panels`], for a kernel that reads a block at a time.
    ///
    /// Each block is one page, so the tensor is `[blocks, bytes]` of u8 in [`Layout::Row`].
    ///
    /// ```
    /// use komorebi::{Format, Panels, Session, ndarray::Array2};
    ///
    /// let w = Array2::<f32>::ones((100, 70));
    /// let panels = Panels::of_columns(2, 1).unwrap();
    /// let packed = Session::open()?.packed(w.t(), Format::Bf16, panels)?;
    /// assert_eq!((packed.pages(), packed.page_bytes()), (2 * 3, 2 * 2048));
    /// # Ok::<(), komorebi::Error>(())
    /// ```
    pub fn packed<'a, T: Element>(
        &self,
        matrix: impl AsArray<'a, T, Ix2>,
        format: Format,
        panels: Panels,
    ) -> Result<Tensor> {
        Tensor::from_panels(&self.chip, matrix.into(), format, panels)
    }

    /// All that has been traced so far. It may be called during a run, and after one has failed.
    ///
    /// # Errors
    /// If the session was opened without [`trace`](crate::SessionBuilder::trace).
    pub fn trace(&self) -> Result<Trace> {
        self.chip.tracer.data(self.chip.inspector()).map(Trace).ok_or_else(|| {
            let problem = "open the session with `Session::builder().trace(true)`";
            Error::setting("tracing", "off", problem)
        })
    }

    /// The warnings about this session's kernels so far, from the compiler and from the emulator's
    /// checks. Each was also written, once, to standard error.
    pub fn warnings(&self) -> Vec<Report> {
        lock(&self.chip.output.warnings).reports.clone()
    }

    /// Compiles a program's kernels, or finds them in the cache, and runs nothing.
    pub fn compile(&self, program: &Program) -> Result<()> {
        let _span = tracing::info_span!("compile", program = program.name()).entered();
        Launch::plain(&self.chip, &[program])?.compile()
    }

    /// For `kmr check`: makes the checks of [`load`](Self::load), and runs nothing.
    #[doc(hidden)]
    pub fn check(&self, load: impl Into<Load>) -> Result<Checked> {
        self.evict();
        Checked::of_load(&self.chip, &load.into())
    }

    /// The same for [`launch_together`](Self::launch_together).
    #[doc(hidden)]
    pub fn check_launch<'a>(
        &self,
        programs: impl IntoIterator<Item = &'a Program>,
    ) -> Result<Checked> {
        self.evict();
        Checked::of_launch(&self.chip, &Vec::from_iter(programs))
    }

    /// The sizes of what those checks have compiled, on a target that limits them.
    #[doc(hidden)]
    pub fn checked_code(&self) -> crate::CheckedCode {
        lock(&self.chip.checked_code).clone()
    }

    /// Starts a program's kernels on its cores, and returns once they all wait for commands. Give a
    /// [`Load`] for several programs or other limits.
    ///
    /// # Errors
    /// [`Error::Busy`] while the session has another run. One that an op's `run` has left loaded does
    /// not count: it is stopped first.
    pub fn load(&self, load: impl Into<Load>) -> Result<Run> {
        self.evict();
        Run::load(&self.chip, load.into())
    }

    /// Runs commands of an op's program, each within `timeout`, and leaves the program loaded.
    pub(crate) fn run_and_keep(
        &self,
        program: &Program,
        commands: impl IntoIterator<Item = Command>,
        timeout: Duration,
    ) -> Result<()> {
        self.kept.execute(&self.chip, program, commands, timeout)
    }

    /// Stops the run that an op has left loaded.
    pub(crate) fn evict(&self) {
        self.kept.evict(&self.chip);
    }

    /// Runs plain tt-metal kernels, which read their arguments with `get_arg_val` and return, and
    /// waits until all have. The program may leave any of the three out.
    ///
    /// ```
    /// use std::time::Duration;
    /// use komorebi::{Format, Kernel, Kernels, Layout, Program, Session, ndarray::{Array2, array}};
    ///
    /// let writer = r#"
    ///     #include "api/dataflow/dataflow_api.h"
    ///     void kernel_main() {
    ///         auto* word = reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_arg_val<uint32_t>(0));
    ///         *word = get_arg_val<uint32_t>(1);
    ///     }"#;
    /// let session = Session::open()?;
    /// let words = session.zeros_in([3, 1], Format::U32, Layout::Sharded)?;
    /// let address = words.address();
    /// let program = Program::builder("squares")
    ///     .kernels(Kernels::new().source(Kernel::Writer, writer))
    ///     .cores(0..3)
    ///     .core_args(Kernel::Writer, move |core| (address, core * core))
    ///     .build()?;
    /// session.launch(&program, Duration::from_secs(10))?;
    /// let squares: Array2<u32> = words.read()?;
    /// assert_eq!(squares, array![[0], [1], [4]]);
    /// # Ok::<(), komorebi::Error>(())
    /// ```
    pub fn launch(&self, program: &Program, timeout: Duration) -> Result<Elapsed> {
        self.evict();
        launch::launch(&self.chip, &[program], timeout)
    }

    /// Like [`launch`](Self::launch), for several programs at once, each on cores of its own. With
    /// [the same buffers and semaphores](crate::ProgramBuilder::buffers_of) in the same order, they have
    /// them at the same addresses.
    pub fn launch_together<'a>(
        &self,
        programs: impl IntoIterator<Item = &'a Program>,
        timeout: Duration,
    ) -> Result<Elapsed> {
        self.evict();
        launch::launch(&self.chip, &Vec::from_iter(programs), timeout)
    }
}
