//! The builder's methods for common arguments and names.

use super::{Buffer, ProgramBuilder, names::Meaning};
use crate::{Arg, IntoArgs, Kernel, Tensor};

impl ProgramBuilder {
    /// Appends arguments for a kernel's `get_common_arg_val`, which are the same on every core.
    pub fn common_args(mut self, kernel: Kernel, args: impl IntoArgs) -> Self {
        self.0.per_kernel[kernel as usize].names.common.extend(args.into_args());
        self
    }

    /// Names the first of a kernel's [`args`](Self::args) or [`core_args`](Self::core_args), for
    /// `get_arg(args::name)`. `get_vararg` reads the rest.
    pub fn arg_names(
        self,
        kernel: Kernel,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        names
            .into_iter()
            .fold(self, |this, name| this.named(&[kernel], name.into(), Meaning::Argument))
    }

    /// Gives a kernel a constant, as `get_arg(args::name)` and as
    /// `get_named_compile_time_arg_val("name")`.
    pub fn named_compile_arg(
        self,
        kernel: Kernel,
        name: impl Into<String>,
        value: impl Into<Arg>,
    ) -> Self {
        self.named(&[kernel], name.into(), Meaning::Compile(value.into()))
    }

    /// Adds a buffer that kernels know as `dfb::name`, and as `scratch::name`.
    pub fn named_buffer(self, name: impl Into<String>, buffer: Buffer) -> Self {
        self.buffer(buffer).named(&Kernel::ALL, name.into(), Meaning::Buffer(buffer.index))
    }

    /// Adds a semaphore that kernels know as `sem::name`.
    pub fn named_semaphore(self, name: impl Into<String>, value: u32) -> Self {
        let id = self.0.semaphores.len();
        self.semaphore(value).named(&Kernel::ALL, name.into(), Meaning::Semaphore(id))
    }

    /// Gives a kernel a tensor, as `TensorAccessor(tensor::name)`.
    pub fn named_tensor(self, kernel: Kernel, name: impl Into<String>, tensor: &Tensor) -> Self {
        self.named(&[kernel], name.into(), Meaning::Tensor(tensor.clone()))
    }

    /// Gives a kernel several tensors, as the `std::tuple` `tensor::name`.
    pub fn named_tensors<'a>(
        self,
        kernel: Kernel,
        name: impl Into<String>,
        tensors: impl IntoIterator<Item = &'a Tensor>,
    ) -> Self {
        self.named(&[kernel], name.into(), Meaning::Tensors(tensors.into_iter().cloned().collect()))
    }

    fn named(mut self, kernels: &[Kernel], name: String, meaning: Meaning) -> Self {
        for &kernel in kernels {
            self.0.per_kernel[kernel as usize].names.names.push((name.clone(), meaning.clone()));
        }
        self
    }
}
