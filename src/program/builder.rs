//! Describing a program, and checking all of it that needs no session.

use std::{collections::BTreeMap, fmt, ops::Range, path::PathBuf, sync::Arc};

use komorebi_device::{ComputeSpec, cpp::handlers};

use super::{
    Broadcast, Buffer, Checked, Dynamic, Kernels, Program, check_define,
    confirm::Header,
    kernels::{HANDLERS, existing},
};
use crate::{
    Arg, Error, Fidelity, IntoArgs, Kernel, Layout, Optimization, Result, Tensor,
    abi::HANDLER_USER_MAX, command::Cores,
};

const MOST_SEMAPHORES: usize = 16;
/// The flags word of an accessor for a tensor that is interleaved over DRAM.
pub(super) const ACCESSOR_IN_DRAM: u32 = 2;

/// A kernel's arguments on each core.
#[derive(Clone)]
pub(crate) struct CoreArgs(pub Arc<dyn Fn(usize) -> Vec<Arg> + Send + Sync>);

impl fmt::Debug for CoreArgs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CoreArgs")
    }
}

/// What differs between a program's kernels.
#[derive(Clone, Debug, Default)]
pub(crate) struct PerKernel {
    pub compile_args: Vec<Arg>,
    pub args: Option<CoreArgs>,
    pub optimization: Option<Optimization>,
    pub names: super::names::Names,
    pub defines: BTreeMap<String, String>,
}

/// Describes a [`Program`]. Mistakes are reported by [`build`](Self::build).
///
/// ```
/// use komorebi::{Buffer, Fidelity, Format, Kernel, Optimization, Program, include_kernels};
///
/// let builder = Program::builder("sum")
///     .kernels(include_kernels!("examples/a_whole_program/kernels"))
///     .buffer(Buffer::tiles(0, 2, Format::Bf16))
///     .fidelity(Fidelity::HiFi2)
///     .page_accessor(Kernel::Reader, 2048)
///     .optimization(Kernel::Compute, Optimization::O3)
///     .define("BLOCK", 4);
/// let left = builder.clone().cores(0..4).build()?;
///
/// let mistake = builder.buffer(Buffer::tiles(0, 8, Format::F32)).build().unwrap_err();
/// assert!(mistake.to_string().contains("buffer 0 twice"));
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ProgramBuilder {
    pub(crate) name: String,
    pub(crate) cores: Option<Cores>,
    pub(crate) per_kernel: [PerKernel; 3],
    pub(crate) compute: ComputeSpec,
    pub(crate) defines: BTreeMap<String, String>,
    pub(crate) semaphores: Vec<u32>,
    pub(crate) broadcasts: Vec<Broadcast>,
    dynamic: Option<Dynamic>,
    kernels: Kernels,
    buffers: Vec<Buffer>,
    include_dirs: Vec<PathBuf>,
    handlers: BTreeMap<String, u32>,
    handlers_file: Option<PathBuf>,
    problem: Option<String>,
}

impl ProgramBuilder {
    pub(super) fn new(name: String) -> Self {
        Self {
            name,
            cores: None,
            per_kernel: Default::default(),
            compute: ComputeSpec::default(),
            defines: BTreeMap::new(),
            semaphores: Vec::new(),
            broadcasts: Vec::new(),
            dynamic: None,
            kernels: Kernels::new(),
            buffers: Vec::new(),
            include_dirs: Vec::new(),
            handlers: BTreeMap::new(),
            handlers_file: None,
            problem: None,
        }
    }

    /// Its C++: a folder's path, [`include_kernels!`](crate::include_kernels), or other [`Kernels`].
    pub fn kernels(self, kernels: impl Into<Kernels>) -> Self {
        Self { kernels: kernels.into(), ..self }
    }

    /// The cores of the grid that it runs on. The default is all of them.
    pub fn cores<N: TryInto<i64>>(self, cores: Range<N>) -> Self {
        Self { cores: Some(Cores::new(cores)), ..self }
    }

    /// Adds a circular buffer on each core.
    pub fn buffer(mut self, buffer: Buffer) -> Self {
        self.buffers.push(buffer);
        self
    }

    /// Adds a broadcast, of which there can be two. Its 11 words follow its mover's own
    /// [arguments](Self::args), and those of an earlier broadcast on that mover.
    pub fn broadcast(mut self, broadcast: Broadcast) -> Self {
        self.broadcasts.push(broadcast);
        self
    }

    /// Makes one handler dynamic, in place of any earlier one. Compute's own
    /// [arguments](Self::args) then start at `arg(3)`.
    pub fn dynamic(self, dynamic: Dynamic) -> Self {
        Self { dynamic: Some(dynamic), ..self }
    }

    /// Adds a semaphore on each core, with its first value. Ids count from 0, and there are 16.
    pub fn semaphore(mut self, value: u32) -> Self {
        self.semaphores.push(value);
        self
    }

    /// Names a handler, beside those of `handlers.h`.
    pub fn handler(mut self, name: impl Into<String>, number: u32) -> Self {
        self.handlers.insert(name.into(), number);
        self
    }

    /// Reads the handlers' names from this header, in place of the kernels' `handlers.h`.
    pub fn handlers_from(self, header: impl Into<PathBuf>) -> Self {
        Self { handlers_file: Some(header.into()), ..self }
    }

    /// How many bits of their operands products use. The default is [`Fidelity::HiFi4`], which is
    /// all of a bf16.
    pub fn fidelity(mut self, fidelity: Fidelity) -> Self {
        self.compute.fidelity = fidelity;
        self
    }

    /// Makes the registers 32 bits wide, not 16, and so halves their number (`fp32_dest_acc_en`).
    pub fn fp32_accumulate(mut self, on: bool) -> Self {
        self.compute.fp32_accumulate = on;
        self
    }

    /// Gives math all registers at once, twice as many, so that it no longer overlaps with packing
    /// (`dst_full_sync_en`).
    pub fn full_sync(mut self, on: bool) -> Self {
        self.compute.full_sync = on;
        self
    }

    /// Lets functions of the vector unit be quicker and less exact (`math_approx_mode`).
    pub fn approximate(mut self, on: bool) -> Self {
        self.compute.approximate = on;
        self
    }

    /// Packs to bfp8 with one rounding, not two (`bfp8_pack_precise`).
    pub fn precise_bfp8(mut self, on: bool) -> Self {
        self.compute.precise_bfp8 = on;
        self
    }

    /// Lets the compute kernel use `km::Vector`, for true f32 and f64 arithmetic on pages. That needs
    /// [`Capability::Vectors`](crate::Capability::Vectors), and the emulator has no time for such a
    /// program's commands; see [`Elapsed::is_known`](crate::Elapsed::is_known).
    pub fn vectors(mut self, on: bool) -> Self {
        self.compute.vectors = on;
        self
    }

    /// Appends words for a kernel's `get_compile_time_arg_val`.
    pub fn compile_args(mut self, kernel: Kernel, args: impl IntoArgs) -> Self {
        self.per_kernel[kernel as usize].compile_args.extend(args.into_args());
        self
    }

    /// Appends the two compile arguments that `TensorAccessorArgs<N>` reads. They hold only the size
    /// of a page, so they serve every tensor with such pages.
    pub fn accessor(mut self, kernel: Kernel, tensor: &Tensor) -> Self {
        if tensor.layout() == Layout::Sharded {
            self.problem.get_or_insert(format!(
                "the {kernel}'s accessor is for a sharded tensor, which needs none: pass the tensor \
                 as an argument, and use that L1 address"
            ));
        }
        self.page_accessor(kernel, tensor.page_bytes())
    }

    /// Like [`accessor`](Self::accessor), for tensors that are yet to be made.
    pub fn page_accessor(self, kernel: Kernel, page_bytes: usize) -> Self {
        let aligned = page_bytes.checked_next_multiple_of(64).unwrap_or(usize::MAX);
        self.compile_args(kernel, (ACCESSOR_IN_DRAM, aligned))
    }

    /// Gives a kernel the same arguments on every core. A loaded kernel reads them with `arg(i)`, and
    /// a launched one with `get_arg_val`.
    pub fn args(self, kernel: Kernel, args: impl IntoArgs) -> Self {
        let args = args.into_args();
        self.core_args(kernel, move |_| args.clone())
    }

    /// Like [`args`](Self::args), from a function of the core, which counts from the program's first.
    pub fn core_args<A: IntoArgs>(
        mut self,
        kernel: Kernel,
        args: impl Fn(usize) -> A + Send + Sync + 'static,
    ) -> Self {
        self.per_kernel[kernel as usize].args =
            Some(CoreArgs(Arc::new(move |core| args(core).into_args())));
        self
    }

    /// Defines a macro in all three kernels.
    pub fn define(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.defines.insert(name.into(), value.to_string());
        self
    }

    /// Defines a macro in one kernel. It takes the place of a [`define`](Self::define) of that name.
    pub fn kernel_define(
        mut self,
        kernel: Kernel,
        name: impl Into<String>,
        value: impl ToString,
    ) -> Self {
        self.per_kernel[kernel as usize].defines.insert(name.into(), value.to_string());
        self
    }

    /// Adds a folder in which headers are looked for.
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.include_dirs.push(folder.into());
        self
    }

    /// How hard a card's compiler optimises a kernel.
    pub fn optimization(mut self, kernel: Kernel, level: Optimization) -> Self {
        self.per_kernel[kernel as usize].optimization = Some(level);
        self
    }

    /// Checks the description, and reads the handlers' names. Kernels are compiled when it is loaded.
    pub fn build(self) -> Result<Program> {
        let _span = tracing::debug_span!("build", program = self.name).entered();
        let program = self.name.clone();
        let checked = self.check().map_err(|problem| Error::Program { program, problem })?;
        Ok(Program { cores: checked.given.cores.clone(), checked: Arc::new(checked) })
    }

    fn check(self) -> Result<Checked, String> {
        self.problem.clone().map_or(Ok(()), Err)?;
        self.per_kernel.iter().try_for_each(|own| own.names.check())?;
        let kernels = self.kernels.clone().resolve()?;
        let buffers =
            self.buffers.iter().map(|buffer| buffer.spec()).collect::<Result<Vec<_>, _>>()?;
        for (place, buffer) in buffers.iter().enumerate() {
            let index = buffer.index;
            if buffers[..place].iter().any(|earlier| earlier.index == index) {
                return Err(format!("it has buffer {index} twice; give each its own index"));
            }
            if buffer.unpack_to_registers && !self.compute.fp32_accumulate {
                return Err(format!(
                    "buffer {index} unpacks to the registers, which needs fp32 accumulation"
                ));
            }
        }
        Broadcast::check_all(&self.broadcasts, &buffers)?;
        if self.semaphores.len() > MOST_SEMAPHORES {
            return Err(format!(
                "it has {} semaphores, and a core has {MOST_SEMAPHORES}",
                self.semaphores.len()
            ));
        }
        self.per_kernel
            .iter()
            .flat_map(|own| &own.defines)
            .chain(&self.defines)
            .try_for_each(check_define)?;
        let folder = |folder: &PathBuf| {
            existing(folder, true).map_err(|error| format!("the include folder {error}"))
        };
        let include_dirs: Vec<_> =
            self.include_dirs.iter().map(folder).collect::<Result<_, _>>()?;

        let header = self.read_header(&kernels, &include_dirs)?;
        let declared = header.iter().flat_map(|header| &header.handlers);
        let mut handlers = BTreeMap::from_iter(declared.map(|it| (it.name.clone(), it.number)));
        if let Some((name, number)) =
            self.handlers.iter().find(|&(_, &number)| number > HANDLER_USER_MAX)
        {
            return Err(format!(
                "handler `{name}` is {number}; handlers are numbered from 0 to {HANDLER_USER_MAX}"
            ));
        }
        handlers.extend(self.handlers.clone());
        let routing = self.dynamic.as_ref().map(|dynamic| dynamic.check(&handlers)).transpose()?;
        if routing.is_some() && (kernels.has(Kernel::Reader) || kernels.has(Kernel::Writer)) {
            return Err(
                "it has a dynamic handler, so its reader and writer are the runtime's; give \
                        it only a compute kernel"
                    .into(),
            );
        }
        Ok(Checked { given: self, kernels, buffers, include_dirs, handlers, header, routing })
    }

    /// The handlers of the header, but for those that [`handler`](Self::handler) numbers itself.
    fn read_header(
        &self,
        kernels: &Kernels,
        folders: &[PathBuf],
    ) -> Result<Option<Header>, String> {
        let Some((path, text)) = kernels.handlers(self.handlers_file.as_deref())? else {
            return Ok(None);
        };
        let name = path.as_ref().map_or(HANDLERS.into(), |path| path.display().to_string());
        let read = |included: &str| kernels.included(included, path.as_deref(), folders);
        let mut handlers = Vec::<handlers::Declared>::new();
        let readings = if text.contains("COMPILE_FOR_") { Kernel::ALL.len() } else { 1 };
        for kernel in Kernel::ALL.into_iter().take(readings) {
            let processor = match kernel {
                Kernel::Reader => ("COMPILE_FOR_BRISC", "1"),
                Kernel::Compute => ("COMPILE_FOR_TRISC", "0"),
                Kernel::Writer => ("COMPILE_FOR_NCRISC", "1"),
            };
            // If the kernels disagree about a number, the compiler says so.
            let own = self.per_kernel.iter().flat_map(|own| &own.defines);
            let defines = self.defines.iter().chain(own).map(|(name, value)| (&**name, &**value));
            let mut seen =
                handlers::parse(&text, defines.chain([processor]), &read, HANDLER_USER_MAX)
                    .map_err(|(line, problem)| format!("{name}:{line}: {problem}"))?;
            seen.retain(|new| handlers.iter().all(|known| known.name != new.name));
            handlers.extend(seen);
        }
        handlers.retain(|handler| !self.handlers.contains_key(&handler.name));
        Ok(Some(Header { path, name, handlers }))
    }
}
