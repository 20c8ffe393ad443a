//! The C++ runtime, which is embedded in this crate.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use komorebi_device::{Cache, DeviceError, Kernel, KernelSpec, cpp::includes};

static INCLUDE: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/include.rs"));
static RUNTIME: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/runtime.rs"));

/// The name and text of every header that a kernel can include on the emulator, for `kmr new`.
pub fn kernel_headers() -> Vec<(&'static str, String)> {
    let ours = INCLUDE.iter().map(|&(name, text)| (name, text.into()));
    let all = ours.chain(komorebi_emulator::headers());
    all.map(|(name, text)| (name, text.into_owned())).collect()
}

/// The device runtime's files, where a compiler can read them.
#[derive(Debug)]
pub(crate) struct Runtime {
    pub cache: Cache,
    pub include: PathBuf,
    kernels: PathBuf,
    pub compile_timeout: Duration,
}

impl Runtime {
    pub(super) fn unpack(compile_timeout: Duration) -> Result<Self, DeviceError> {
        let mut cache = Cache::open()?;
        let include = cache.unpack_and_pin("device-kernels/include", INCLUDE)?;
        let kernels = cache.unpack_and_pin("device-kernels/runtime", RUNTIME)?;
        Ok(Self { cache, include, kernels, compile_timeout })
    }

    /// A source and the headers that it may include from `folders`, leaving out the runtime's.
    pub fn users_files(&self, source: &Path, folders: &[PathBuf]) -> Vec<PathBuf> {
        let own = folders.iter().filter(|&folder| *folder != self.include).cloned();
        includes::reachable(&[source.into()], &Vec::from_iter(own)).files
    }

    /// One of the runtime's own kernels, with its arguments for each core.
    pub fn kernel(&self, kernel: Kernel, file: &str, args: Vec<Vec<u32>>) -> KernelSpec {
        let plain = KernelSpec::new(kernel, self.kernels.join(file), self.compile_timeout);
        KernelSpec { include_dirs: vec![self.include.clone()], args, runtime: true, ..plain }
    }
}
