//! Compiling with NVRTC alone, for a GPU that is not there.

use std::{env, fs, path::PathBuf};

use komorebi_device::{
    Allocation, CoreGroup, Description, Device, DeviceError, Grid, Key, Limit, Report, Until,
    Waited,
};

use crate::{
    compiler::{Architecture, Compiler},
    machine::{MOST_DRAM, Machine},
    ptx,
};

/// A device that describes an H100, compiles, and lets programs be set up. Nothing can run on it,
/// and nothing that is written to it can be read.
pub struct Offline {
    machine: Machine,
    compiler: Compiler,
}

impl Offline {
    /// It compiles for `KOMOREBI_CUDA_ARCH`, or else for the oldest GPU that the target supports.
    pub fn open(grid: Option<Grid>) -> Result<Self, DeviceError> {
        let compiler = Compiler::new(Architecture::chosen()?.unwrap_or(Architecture::OLDEST))?;
        Ok(Self { machine: Machine::new(132, grid, 227 << 10, MOST_DRAM)?, compiler })
    }
}

fn only_compiles<T>() -> Result<T, DeviceError> {
    Err(DeviceError::Unavailable { reason: "this session was opened only to compile".to_owned() })
}

impl Device for Offline {
    fn describe(&self) -> &Description {
        &self.machine.description
    }

    fn toolchain(&self) -> Result<String, DeviceError> {
        Ok(self.compiler.name())
    }

    fn cuda_architecture(&self) -> Option<u32> {
        Some(self.compiler.architecture.0)
    }

    fn allocate(&self, pages: u32, page_bytes: u32) -> Result<Allocation, DeviceError> {
        self.machine.allocate(pages, page_bytes)
    }

    fn free(&self, allocation: &Allocation) {
        self.machine.free(allocation);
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

    fn compile(&self, groups: &[CoreGroup]) -> Result<(), DeviceError> {
        self.compiler.kernels(groups).map(drop)
    }

    fn launch(&self, _: &[CoreGroup]) -> Result<(), DeviceError> {
        only_compiles()
    }

    fn wait(&self, _: Until, _: Limit) -> Result<Waited, DeviceError> {
        only_compiles()
    }

    fn take_warnings(&self) -> Vec<Report> {
        self.compiler.take_warnings()
    }

    fn finish(&self) -> Result<(), DeviceError> {
        Ok(())
    }
}

/// If `KOMOREBI_RECORD_PTX` names a folder, compiles kernels that another target runs, for sm_80
/// and sm_90, and leaves each there for `.ci/cuda` to assemble.
///
/// A kernel compiles only with its defines, arguments and buffers, which only its program knows.
pub fn record(groups: &[CoreGroup]) -> Result<(), DeviceError> {
    let Some(folder) = env::var_os("KOMOREBI_RECORD_PTX").map(PathBuf::from) else {
        return Ok(());
    };
    for architecture in [80, 90] {
        let compiler = Compiler::new(Architecture(architecture))?;
        for kernel in compiler.kernels(groups)? {
            let name = format!("sm_{architecture}-{}.ptx", Key::new().with(&kernel).hex());
            fs::write(folder.join(name), ptx::alone(&kernel))
                .map_err(DeviceError::io(format!("record PTX in {}", folder.display())))?;
        }
    }
    Ok(())
}
