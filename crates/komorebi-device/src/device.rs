//! The trait that every target implements.

use crate::{
    Allocation, Description, DeviceError, Extensions, ProgramSpec, Report, Timeout, Until, Waited,
};

/// An open chip. It runs at most one launch at a time.
///
/// Any thread may call any method, also while kernels run and while another thread is in
/// [`wait`](Self::wait). Callers keep to the device's [`Description`] and to what it has allocated.
/// Whatever a kernel does, no method may break the host's memory safety.
pub trait Device: Send + Sync {
    /// The grid, memories and capabilities.
    fn describe(&self) -> &Description;

    /// The name and version of the kernel compiler, or the reason why there is none.
    fn toolchain(&self) -> Result<String, DeviceError>;

    /// Allocates pages interleaved over the DRAM banks. Their content is unspecified.
    fn allocate(&self, pages: u32, page_bytes: u32) -> Result<Allocation, DeviceError>;

    /// Frees an allocation that no kernel still uses.
    fn free(&self, allocation: &Allocation);

    /// Writes whole pages, given without padding, from page `first` of a DRAM allocation.
    fn write_dram(&self, to: &Allocation, first: u32, bytes: &[u8]) -> Result<(), DeviceError>;

    /// Reads whole pages, without padding, from page `first` of a DRAM allocation.
    fn read_dram(&self, from: &Allocation, first: u32, out: &mut [u8]) -> Result<(), DeviceError>;

    /// Writes a core's L1 at a multiple of 16. No kernel may be waiting for these bytes.
    fn write_l1(&self, core: u32, address: u32, bytes: &[u8]) -> Result<(), DeviceError>;

    /// Reads a core's L1 at a multiple of 16.
    fn read_l1(&self, core: u32, address: u32, out: &mut [u8]) -> Result<(), DeviceError>;

    /// Writes L1 that a running kernel polls. It may return early, but posts arrive in order.
    fn post(&self, core: u32, address: u32, bytes: &[u8]) -> Result<(), DeviceError> {
        self.write_l1(core, address, bytes)
    }

    /// Compiles the programs' kernels, and runs nothing.
    fn compile(&self, programs: &[ProgramSpec]) -> Result<(), DeviceError>;

    /// Compiles the kernels and starts them, without waiting. L1 outside their buffers is kept.
    fn launch(&self, programs: &[ProgramSpec]) -> Result<(), DeviceError>;

    /// Lets the launch run until a condition holds. A kernel's fault is an error.
    fn wait(&self, until: Until, timeout: Timeout) -> Result<Waited, DeviceError>;

    /// Ends the launch, whether or not its kernels have returned, so that another can start.
    fn finish(&self) -> Result<(), DeviceError>;

    /// Takes the warnings about kernels since the last call, the compiler's among them. They may
    /// repeat earlier ones.
    fn take_warnings(&self) -> Vec<Report>;

    /// The optional traits that it implements.
    fn extensions(&self) -> Extensions<'_> {
        Extensions::default()
    }
}
