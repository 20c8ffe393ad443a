//! Describing a program.

use std::{ops::Range, path::PathBuf, sync::Arc};

use super::{
    Broadcast, Buffer, Dynamic, Kernels, Program,
    settings::{ACCESSOR_IN_DRAM, CoreArgs, Settings},
};
use crate::{
    Error, Fidelity, IntoArgs, Kernel, Layout, Optimization, Result, Tensor, values::cores::Cores,
};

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
pub struct ProgramBuilder(pub(super) Settings);

impl Program {
    /// Starts to describe a program. The name appears in reports.
    pub fn builder(name: impl Into<String>) -> ProgramBuilder {
        ProgramBuilder(Settings { name: name.into(), ..Settings::default() })
    }
}

impl ProgramBuilder {
    /// Its C++: a folder's path, [`include_kernels!`](crate::include_kernels), or other [`Kernels`].
    pub fn kernels(self, kernels: impl Into<Kernels>) -> Self {
        Self(Settings { kernels: kernels.into(), ..self.0 })
    }

    /// The cores of the grid that it runs on. The default is all of them.
    pub fn cores<N: TryInto<i64>>(self, cores: Range<N>) -> Self {
        Self(Settings { cores: Some(Cores::new(cores)), placement: None, ..self.0 })
    }

    /// Adds a circular buffer on each core.
    pub fn buffer(mut self, buffer: Buffer) -> Self {
        self.0.buffers.push(buffer);
        self
    }

    /// Adds a broadcast, of which there can be two. The kernel that runs it gets 11 more arguments,
    /// after its [own](Self::args) and those of an earlier broadcast, or [before](Broadcast::args_first).
    pub fn broadcast(mut self, broadcast: Broadcast) -> Self {
        self.0.broadcasts.push(broadcast);
        self
    }

    /// Makes one handler dynamic, in place of any earlier one. Compute's own
    /// [arguments](Self::args) then start at `arg(3)`.
    pub fn dynamic(self, dynamic: Dynamic) -> Self {
        Self(Settings { dynamic: Some(dynamic), ..self.0 })
    }

    /// Adds a semaphore on each core, with its initial value. Ids count from 0, and there are 16.
    pub fn semaphore(mut self, value: u32) -> Self {
        self.0.semaphores.push(value);
        self
    }

    /// Names a handler, in addition to those of `handlers.h`. One that the header has too gets
    /// this number, and keeps its typed arguments.
    pub fn handler(mut self, name: impl Into<String>, number: u32) -> Self {
        self.0.handlers.insert(name.into(), number);
        self
    }

    /// Reads the handlers' names from this header, in place of the kernels' `handlers.h`.
    pub fn handlers_from(self, header: impl Into<PathBuf>) -> Self {
        Self(Settings { handlers_file: Some(header.into()), ..self.0 })
    }

    /// How many bits of each operand the matrix unit multiplies. The default is
    /// [`Fidelity::HiFi4`], which is all of a bf16.
    pub fn fidelity(mut self, fidelity: Fidelity) -> Self {
        self.0.compute.fidelity = fidelity;
        self
    }

    /// Makes the DST registers 32 bits wide, not 16, and so halves their number (`fp32_dest_acc_en`).
    pub fn fp32_accumulate(mut self, on: bool) -> Self {
        self.0.compute.fp32_accumulate = on;
        self
    }

    /// Gives math all the DST registers at once. That doubles their number, but math and packing
    /// can no longer overlap (`dst_full_sync_en`).
    pub fn full_sync(mut self, on: bool) -> Self {
        self.0.compute.full_sync = on;
        self
    }

    /// Lets functions of the vector unit be quicker and less exact (`math_approx_mode`).
    pub fn approximate(mut self, on: bool) -> Self {
        self.0.compute.approximate = on;
        self
    }

    /// Packs to bfp8 with one rounding, not two (`bfp8_pack_precise`).
    pub fn precise_bfp8(mut self, on: bool) -> Self {
        self.0.compute.precise_bfp8 = on;
        self
    }

    /// Lets the compute kernel use `km::Vector`, for true f32 and f64 arithmetic on pages. That
    /// needs [`Capability::Vectors`](crate::Capability::Vectors), and the emulator does not model
    /// the time of such a program's commands; see [`Elapsed::is_known`](crate::Elapsed::is_known).
    pub fn vectors(mut self, on: bool) -> Self {
        self.0.compute.vectors = on;
        self
    }

    /// Appends arguments for a kernel's `get_compile_time_arg_val`.
    pub fn compile_args(mut self, kernel: Kernel, args: impl IntoArgs) -> Self {
        self.0.per_kernel[kernel as usize].compile_args.extend(args.into_args());
        self
    }

    /// Appends the compile arguments that `TensorAccessorArgs<N>` reads. For a tensor in DRAM they are
    /// two, which hold only the size of a page and so serve every tensor with such pages. For one with
    /// [shards](Tensor::shards) they are more, and serve every tensor that is sharded alike.
    pub fn accessor(mut self, kernel: Kernel, tensor: &Tensor) -> Self {
        if let Some(words) = tensor.sharded_accessor() {
            return self.compile_args(kernel, words);
        } else if tensor.layout() == Layout::Sharded {
            self.0.problem.get_or_insert(format!(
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

    /// Like [`args`](Self::args), with arguments for each core from a function. Cores count from
    /// the program's first.
    pub fn core_args<A: IntoArgs>(
        mut self,
        kernel: Kernel,
        args: impl Fn(usize) -> A + Send + Sync + 'static,
    ) -> Self {
        self.0.per_kernel[kernel as usize].args =
            Some(CoreArgs(Arc::new(move |core| args(core).into_args())));
        self
    }

    /// Defines a macro in all three kernels.
    pub fn define(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.0.defines.insert(name.into(), value.to_string());
        self
    }

    /// Defines a macro in one kernel. It takes the place of a [`define`](Self::define) of that name.
    pub fn kernel_define(
        mut self,
        kernel: Kernel,
        name: impl Into<String>,
        value: impl ToString,
    ) -> Self {
        self.0.per_kernel[kernel as usize].defines.insert(name.into(), value.to_string());
        self
    }

    /// Adds a folder in which headers are looked for.
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.include_dirs.push(folder.into());
        self
    }

    /// How hard a card's compiler optimises a kernel.
    pub fn optimization(mut self, kernel: Kernel, level: Optimization) -> Self {
        self.0.per_kernel[kernel as usize].optimization = Some(level);
        self
    }

    /// Declares it the same, but for its cores, as every program with this key.
    pub(crate) fn key(self, key: String) -> Self {
        Self(Settings { key: Some(key), ..self.0 })
    }

    /// Checks the description, and reads the handlers' names. Kernels are compiled when it is loaded.
    pub fn build(self) -> Result<Program> {
        let _span = tracing::debug_span!("build", program = self.0.name).entered();
        let name = self.0.name.clone();
        self.0.check().map(Program::new).map_err(|problem| Error::program(&name, problem))
    }
}
