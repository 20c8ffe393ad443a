//! The traits that only some targets implement.

use std::ops::Range;

use komorebi_tile::{Format, Geometry, Scalar, Strided};

use crate::{
    Activity, Allocation, DeviceError, Kernel, Print, ProgramSpec, Site, ThreadSpec,
    recording::{RecordOptions, Recording, SequenceStart},
};

/// A device's optional traits. Each is `None` on a target that lacks it.
#[derive(Clone, Copy, Default)]
#[allow(missing_docs, reason = "each is the trait of its name")]
pub struct Extensions<'a> {
    pub inspector: Option<&'a dyn Inspector>,
    pub x280: Option<&'a dyn X280>,
    pub converter: Option<&'a dyn Converter>,
    pub code: Option<&'a dyn CodeInL1>,
}

/// A target whose cores keep their kernels' code in L1, where its size is limited.
pub trait CodeInL1 {
    /// Compiles the programs and gives their sizes. It runs nothing, but ends any launch.
    fn measure(&self, programs: &[ProgramSpec]) -> Result<CodeSizes, DeviceError>;

    /// Like [`Device::launch`](crate::Device::launch), which has no room. `room` is free L1 on every
    /// core, at a multiple of 64, and at least [`CodeSizes::l1`] bytes long.
    fn launch_with_room(
        &self,
        programs: &[ProgramSpec],
        room: Range<u32>,
    ) -> Result<(), DeviceError>;
}

/// The code of the programs of a launch.
#[derive(Clone, Debug, Default)]
pub struct CodeSizes {
    /// One for each program that has kernels, in order.
    pub programs: Vec<CodeSize>,
    /// The bytes of free L1 that programs which share cores need for their code, on every core. What
    /// fits in the target's own room for code is not counted.
    pub l1: u32,
}

/// The code of one program, in bytes.
#[derive(Clone, Debug)]
pub struct CodeSize {
    /// The program's name.
    pub program: String,
    /// The code and the globals' initial values of each of its kernels.
    pub kernels: Vec<(Kernel, u32)>,
    /// All of those, with its arguments, semaphores and buffer settings.
    pub bytes: u32,
    /// The most that `bytes` may be.
    pub limit: u32,
}

/// A target that can see inside its kernels, because it emulates the chip.
pub trait Inspector {
    /// Modelled cycles since the launch, up to the end of the latest wait.
    fn clock(&self) -> u64;

    /// What each kernel of the launch is doing.
    fn kernels(&self) -> Vec<KernelState>;

    /// Takes what kernels have printed since the last call.
    fn take_prints(&self) -> Vec<Print>;

    /// Sets what later launches record. With `None`, they record nothing.
    fn record(&self, options: Option<RecordOptions>);

    /// Tells the recording that a request, which is not yet posted, runs a sequence. `None` says that
    /// the request has ended.
    fn record_start(&self, request: u32, start: Option<SequenceStart>);

    /// Takes what has been recorded since the last call. After `finish`, that is all of the rest.
    /// Each part comes with the source lines that its sites index.
    fn take_recordings(&self) -> Vec<(Recording, Vec<Site>)>;

    /// Tells it the format of an allocation, so that its checks and reports can use that.
    fn set_format(&self, allocation: &Allocation, format: Format);

    /// Tells it that the SDK has allocated these addresses in every core's L1, so that kernels may
    /// access them. It knows the buffers from the launch.
    fn l1_allocated(&self, addresses: Range<u32>);

    /// Tells it that the SDK has freed the block of L1 that starts at this address.
    fn l1_freed(&self, address: u32);
}

/// One kernel on one core, for a report.
#[derive(Clone, Debug)]
pub struct KernelState {
    /// Its core.
    pub core: u32,
    /// Which of the three it is.
    pub kernel: Kernel,
    /// What it is doing, or was doing when it gave up.
    pub activity: Activity,
    /// Where it is in the user's source.
    pub site: Option<Site>,
    /// For a wait, which kernel could end it, and what that has done so far.
    pub note: Option<String>,
    /// For a wait that can never end, how to fix it.
    pub help: Option<String>,
}

/// A target that can run threads: C programs on the chip's auxiliary X280 CPUs.
pub trait X280 {
    /// The four cores of each of clusters 1 to 3.
    fn cores(&self) -> Vec<X280Core>;

    /// Compiles threads, and runs nothing.
    fn compile_threads(&self, threads: &[ThreadSpec]) -> Result<(), DeviceError>;

    /// Like [`Device::launch`](crate::Device::launch), and also starts threads.
    fn launch_with_threads(
        &self,
        programs: &[ProgramSpec],
        threads: &[ThreadSpec],
    ) -> Result<(), DeviceError>;
}

/// One core of an X280 cluster.
#[derive(Clone, Copy, Debug)]
pub struct X280Core {
    /// The core number with which `read_l1` and `write_l1` reach its local memory.
    pub number: u32,
    /// Its NoC x and y.
    pub noc: (u32, u32),
}

/// A target that fills and reads DRAM allocations faster than the caller could with whole pages.
/// The methods of the same names on `dyn Device` use it.
pub trait Converter {
    /// Sets every byte to zero.
    fn clear(&self, allocation: &Allocation) -> Result<(), DeviceError>;

    /// Converts an array, and writes its pages from page `first`.
    fn write_array(
        &self,
        to: &Allocation,
        first: u32,
        geometry: &Geometry,
        source: &Strided<'_>,
    ) -> Result<(), DeviceError>;

    /// Reads the pages of an array from page `first`, and converts them.
    fn read_array(
        &self,
        from: &Allocation,
        first: u32,
        geometry: &Geometry,
        scalar: Scalar,
        out: &mut [u8],
    ) -> Result<(), DeviceError>;
}
