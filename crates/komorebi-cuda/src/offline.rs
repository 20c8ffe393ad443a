//! Compiling with NVRTC alone, for a GPU that is not there.

use std::{fs, path::Path};

use komorebi_device::{
    Allocation, Description, Device, DeviceError, Grid, Key, ProgramSpec, Report, Timeout, Until,
    Waited,
};

use crate::{
    compiler::{Architecture, Compiler},
    layout::{self, Layout, MAX_DRAM},
    ptx,
};

/// A device that describes an H100, compiles, and lets programs be set up. Nothing can run on it,
/// and nothing that is written to it can be read.
pub struct Offline {
    layout: Layout,
    compiler: Compiler,
}

impl Offline {
    /// It compiles for `KOMOREBI_CUDA_ARCH`, or else for the oldest GPU that the target supports.
    pub fn open(grid: Option<Grid>) -> Result<Self, DeviceError> {
        let compiler = Compiler::new(Architecture::chosen()?.unwrap_or(Architecture::OLDEST))?;
        let layout =
            Layout::new(compiler.architecture.0, layout::grid(132, grid)?, 227 << 10, MAX_DRAM);
        Ok(Self { layout, compiler })
    }
}

fn only_compiles<T>() -> Result<T, DeviceError> {
    Err(DeviceError::Unavailable { reason: "this session was opened only to compile".to_owned() })
}

impl Device for Offline {
    fn describe(&self) -> &Description {
        &self.layout.description
    }

    fn toolchain(&self) -> Result<String, DeviceError> {
        Ok(self.compiler.name())
    }

    fn allocate(&self, pages: u32, page_bytes: u32) -> Result<Allocation, DeviceError> {
        self.layout.dram.allocate(pages, page_bytes)
    }

    fn free(&self, allocation: &Allocation) {
        self.layout.dram.free(allocation);
    }

    fn write_dram(&self, _: &Allocation, _: u32, _: &[u8]) -> Result<(), DeviceError> {
        Ok(())
    }

    fn read_dram(&self, _: &Allocation, _: u32, _: &mut [u8]) -> Result<(), DeviceError> {
        only_compiles()
    }

    fn write_l1(&self, _: u32, _: u32, _: &[u8]) -> Result<(), DeviceError> {
        Ok(())
    }

    fn read_l1(&self, _: u32, _: u32, _: &mut [u8]) -> Result<(), DeviceError> {
        only_compiles()
    }

    fn compile(&self, programs: &[ProgramSpec]) -> Result<(), DeviceError> {
        self.compiler.kernels(programs).map(drop)
    }

    fn launch(&self, _: &[ProgramSpec]) -> Result<(), DeviceError> {
        only_compiles()
    }

    fn wait(&self, _: Until, _: Timeout) -> Result<Waited, DeviceError> {
        only_compiles()
    }

    fn take_warnings(&self) -> Vec<Report> {
        self.compiler.take_warnings()
    }

    fn finish(&self) -> Result<(), DeviceError> {
        Ok(())
    }
}

/// Compiles kernels that another target runs, for `KOMOREBI_CUDA_ARCH` or else for sm_80 and sm_90,
/// and writes each into `folder` for `.ci/cuda` to assemble.
///
/// A kernel compiles only with its defines, arguments and buffers, which only its program knows.
pub fn record(folder: &Path, programs: &[ProgramSpec]) -> Result<(), DeviceError> {
    for architecture in Architecture::chosen()?.map_or(vec![80, 90], |chosen| vec![chosen.0]) {
        let compiler = Compiler::new(Architecture(architecture))?;
        for kernel in compiler.kernels(programs)? {
            let name = format!("sm_{architecture}-{}.ptx", Key::new().with(&kernel).hex());
            fs::write(folder.join(name), ptx::alone(&kernel))
                .map_err(DeviceError::io(format!("record PTX in {}", folder.display())))?;
        }
    }
    Ok(())
}
