//! The trait that every target implements.

use std::{ops::Range, time::Duration};

use komorebi_tile::{Format, Geometry, Scalar, Strided};

use crate::{
    Allocation, CoreGroup, Description, DeviceError, Kernel, Report, Site, ThreadSpec, X280Core,
    recording::{Record, Recording},
};

/// What [`Device::wait`] waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// A counter in L1 has reached a value: `word - reaches`, wrapping, is not negative as an `i32`.
    Word {
        /// Whose L1.
        core: u32,
        /// A multiple of 4.
        address: u32,
        /// The value.
        reaches: u32,
    },
    /// Every kernel of the launch has returned.
    Returned,
}

/// When [`Device::wait`] stops waiting: at whichever comes first.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// Time on the host's clock. Even with zero, the condition is tested once.
    pub wall: Duration,
    /// A value of [`Device::clock`]. Targets without a modelled clock ignore it.
    pub cycle: u64,
}

/// How [`Device::wait`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waited {
    /// The condition holds.
    Done,
    /// The limit passed, or there are prints to take first.
    TimedOut,
    /// No kernel can go on until the host posts something. Only the emulator can tell.
    Stalled,
}

/// What a kernel is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Activity {
    /// It can go on.
    Running,
    /// It is in `km::target::park`, and has left the reason in its own memory.
    Parked,
    /// It waits for data, room or a signal. The text completes "the reader waits for ...".
    Waiting(String),
    /// Its `kernel_main` has returned.
    Returned,
}

/// One kernel on one core, for a report.
#[derive(Clone, Debug)]
pub struct KernelState {
    /// Its core.
    pub core: u32,
    /// Which of the three it is.
    pub kernel: Kernel,
    /// What it does now, or did when it gave up.
    pub activity: Activity,
    /// The user's line at which it does so.
    pub site: Option<Site>,
    /// For a wait, who could end it and what they have done.
    pub note: Option<String>,
    /// A way out of a wait that can never end.
    pub help: Option<String>,
}

/// One line that a kernel printed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Print {
    /// Its core.
    pub core: u32,
    /// The kernel that printed.
    pub kernel: Kernel,
    /// The line, without its end.
    pub text: String,
}

fn no_threads() -> DeviceError {
    let what =
        "threads, since it cannot reach an X280 core; use the emulator, or a stream or a graph";
    DeviceError::Unsupported { what: what.into() }
}

/// A machine that runs kernels. It holds at most one launch at a time.
///
/// Every method may be called from any thread, also while kernels run and while another thread is
/// in [`wait`](Self::wait). Addresses and ranges lie inside what the device described or
/// allocated. Whatever a kernel does, no method may break the host's memory safety.
pub trait Device: Send + Sync {
    /// The grid, memories and capabilities.
    fn describe(&self) -> &Description;

    /// Names the kernel compiler and its version, or says why there is none.
    fn toolchain(&self) -> Result<String, DeviceError> {
        Ok(String::new())
    }

    /// On a GPU, the compute capability that kernels are compiled for: 90 for sm_90.
    fn cuda_architecture(&self) -> Option<u32> {
        None
    }

    /// Allocates pages interleaved over the DRAM banks. Their content is unspecified.
    fn allocate(&self, pages: u32, page_bytes: u32) -> Result<Allocation, DeviceError>;

    /// Says which format an allocation holds, for a target whose reports can name it.
    fn note_format(&self, _allocation: &Allocation, _format: Format) {}

    /// Frees an allocation that no kernel still uses.
    fn free(&self, allocation: &Allocation);

    /// Writes whole pages, given without padding, from page `first` of a DRAM allocation.
    fn write_dram(&self, to: &Allocation, first: u32, bytes: &[u8]) -> Result<(), DeviceError>;

    /// Reads whole pages, without padding, from page `first` of a DRAM allocation.
    fn read_dram(&self, from: &Allocation, first: u32, out: &mut [u8]) -> Result<(), DeviceError>;

    /// Writes a core's L1 at a multiple of 16. No kernel is waiting for these bytes.
    fn write_l1(&self, core: u32, address: u32, bytes: &[u8]) -> Result<(), DeviceError>;

    /// Reads a core's L1 at a multiple of 16.
    fn read_l1(&self, core: u32, address: u32, out: &mut [u8]) -> Result<(), DeviceError>;

    /// Writes L1 that a running kernel watches. Posts land in the order that they were made.
    fn post(&self, core: u32, address: u32, bytes: &[u8]) -> Result<(), DeviceError> {
        self.write_l1(core, address, bytes)
    }

    /// Says that the SDK has taken these addresses in the L1 of every core, for a target that checks
    /// addresses. Buffers are not reported.
    fn l1_taken(&self, _addresses: Range<u32>) {}

    /// Says that the SDK has freed whatever starts at this address of every core's L1.
    fn l1_freed(&self, _address: u32) {}

    /// Sets every byte of an allocation to zero.
    fn clear(&self, allocation: &Allocation) -> Result<(), DeviceError> {
        allocation.clear(self)
    }

    /// Converts an array and writes its pages from page `first`. If a value does not fit the
    /// format, nothing is written.
    fn write_array(
        &self,
        to: &Allocation,
        first: u32,
        geometry: &Geometry,
        source: &Strided<'_>,
    ) -> Result<(), DeviceError> {
        to.write_array(self, first, geometry, source)
    }

    /// Reads the pages of an array from page `first`, into dense row-major elements.
    fn read_array(
        &self,
        from: &Allocation,
        first: u32,
        geometry: &Geometry,
        scalar: Scalar,
        out: &mut [u8],
    ) -> Result<(), DeviceError> {
        from.read_array(self, first, geometry, scalar, out)
    }

    /// Compiles the kernels and runs nothing.
    fn compile(&self, groups: &[CoreGroup]) -> Result<(), DeviceError>;

    /// Compiles the kernels and starts them, without waiting. L1 outside their buffers is kept.
    fn launch(&self, groups: &[CoreGroup]) -> Result<(), DeviceError>;

    /// The four cores of each of X280 clusters 1 to 3, on a target that can run threads.
    fn x280_cores(&self) -> Result<Vec<X280Core>, DeviceError> {
        Err(no_threads())
    }

    /// Compiles threads and runs nothing.
    fn compile_threads(&self, _: &[ThreadSpec]) -> Result<(), DeviceError> {
        Err(no_threads())
    }

    /// Like [`launch`](Self::launch), and also starts threads.
    fn launch_with_threads(&self, _: &[CoreGroup], _: &[ThreadSpec]) -> Result<(), DeviceError> {
        Err(no_threads())
    }

    /// Lets the launch run until a condition holds. A kernel's fault is an error.
    fn wait(&self, until: Until, limit: Limit) -> Result<Waited, DeviceError>;

    /// Ends the launch, whether or not its kernels have returned, so that another can start.
    fn finish(&self) -> Result<(), DeviceError>;

    /// Modelled cycles since the launch, as far as the host has waited, on a target that has them.
    fn clock(&self) -> Option<u64> {
        None
    }

    /// What each kernel of the launch is doing, on a target that can tell.
    fn kernels(&self) -> Vec<KernelState> {
        Vec::new()
    }

    /// Says what to record of the launches from now on, for a target that can.
    fn record(&self, _record: Option<Record>) {}

    /// Takes what has been recorded since the last call. Once a launch is finished, that is all.
    fn take_recordings(&self) -> Vec<Recording> {
        Vec::new()
    }

    /// Takes the warnings about kernels since the last call, the compiler's among them. They may
    /// repeat earlier ones.
    fn take_warnings(&self) -> Vec<Report> {
        Vec::new()
    }

    /// Takes what kernels have printed since the last call.
    fn take_prints(&self) -> Vec<Print> {
        Vec::new()
    }
}
