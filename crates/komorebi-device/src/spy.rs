//! A wrapper for tests, which sees what a device launches.

use crate::{
    Allocation, Description, Device, DeviceError, Extensions, ProgramSpec, Report, ThreadSpec,
    Timeout, Until, Waited, X280, X280Core,
};

type Result<T = ()> = std::result::Result<T, DeviceError>;

/// A device that behaves as `inner` does, and calls `launched` after each successful launch.
#[allow(missing_docs, reason = "see above")]
pub struct Spy<F> {
    pub inner: Box<dyn Device>,
    pub launched: F,
}

macro_rules! forward {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self, $($argument: $type),*) -> $result {
            self.inner.$name($($argument),*)
        })*
    };
}

impl<F: Fn(&[ProgramSpec]) -> Result + Send + Sync> Device for Spy<F> {
    forward! {
        fn describe() -> &Description;
        fn toolchain() -> Result<String>;
        fn allocate(pages: u32, page_bytes: u32) -> Result<Allocation>;
        fn free(allocation: &Allocation) -> ();
        fn write_dram(to: &Allocation, first: u32, bytes: &[u8]) -> Result;
        fn read_dram(from: &Allocation, first: u32, out: &mut [u8]) -> Result;
        fn write_l1(core: u32, address: u32, bytes: &[u8]) -> Result;
        fn read_l1(core: u32, address: u32, out: &mut [u8]) -> Result;
        fn post(core: u32, address: u32, bytes: &[u8]) -> Result;
        fn compile(programs: &[ProgramSpec]) -> Result;
        fn wait(until: Until, timeout: Timeout) -> Result<Waited>;
        fn finish() -> Result;
        fn take_warnings() -> Vec<Report>;
    }

    fn launch(&self, programs: &[ProgramSpec]) -> Result {
        self.inner.launch(programs).and_then(|()| (self.launched)(programs))
    }

    fn extensions(&self) -> Extensions<'_> {
        let inner = self.inner.extensions();
        Extensions { x280: inner.x280.and(Some(self)), ..inner }
    }
}

impl<F> Spy<F> {
    fn x280(&self) -> &dyn X280 {
        self.inner.extensions().x280.expect("`extensions` offers the trait only if `inner` has it")
    }
}

impl<F: Fn(&[ProgramSpec]) -> Result> X280 for Spy<F> {
    fn cores(&self) -> Vec<X280Core> {
        self.x280().cores()
    }

    fn compile_threads(&self, threads: &[ThreadSpec]) -> Result {
        self.x280().compile_threads(threads)
    }

    fn launch_with_threads(&self, programs: &[ProgramSpec], threads: &[ThreadSpec]) -> Result {
        self.x280().launch_with_threads(programs, threads).and_then(|()| (self.launched)(programs))
    }
}
