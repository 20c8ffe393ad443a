//! Loads tt-metal, and the shim that was compiled against it.

#![allow(unsafe_code)]

use std::{
    fs::{self, File},
    io::{self, Write},
    mem,
    os::fd::AsRawFd,
    sync::OnceLock,
};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use rustix::fs::{MemfdFlags, memfd_create};

use crate::Shim;

static FOUND: Result<Installation, &str> = include!(concat!(env!("OUT_DIR"), "/installation.rs"));

/// The tt-metal that the build found.
#[derive(Clone, Copy)]
pub struct Installation {
    /// Such as `0.81.1`.
    pub version: &'static str,
    /// The folder that holds its headers and its library.
    pub prefix: &'static str,
    /// The folder that holds its firmware and the kernels' headers, in `tt_metal` and `runtime`.
    pub runtime_root: &'static str,
    library: &'static str,
    library_bytes: u64,
    shim: &'static [u8],
}

/// Why tt-metal cannot be used. Each message says what to do.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LoadError {
    /// The build found no tt-metal, or none that it can use.
    #[error("when this program was built, {0}. Then {REBUILD}")]
    NotBuilt(&'static str),
    /// The library is not the one that the shim was compiled against.
    #[error(
        "this program was built for tt-metal {version}, and {library} has since been removed or \
         replaced; {REBUILD}"
    )]
    Changed {
        /// The version that the build found.
        version: &'static str,
        /// The library's path.
        library: &'static str,
    },
    /// The dynamic loader refused, as when a library that tt-metal needs is missing.
    #[error("tt-metal does not load: {0}; check that it and its dependencies are fully installed")]
    Loader(String),
}

const REBUILD: &str = "build the program again, after `cargo clean -p tt-metal-sys`";

/// The tt-metal that the build found, if it is still there. Nothing is loaded.
pub fn installation() -> Result<&'static Installation, LoadError> {
    let found = FOUND.as_ref().map_err(|reason| LoadError::NotBuilt(reason))?;
    // The shim has tt-metal's C++ layouts compiled in, so another release would corrupt memory.
    match fs::metadata(found.library) {
        Ok(file) if file.len() == found.library_bytes => Ok(found),
        _ => Err(LoadError::Changed { version: found.version, library: found.library }),
    }
}

/// Loads tt-metal and the shim, once in a process. They are never unloaded.
pub fn load() -> Result<&'static Shim, LoadError> {
    static LOADED: OnceLock<Result<Shim, LoadError>> = OnceLock::new();
    let found = installation()?;
    let shim = LOADED.get_or_init(|| open(found).map_err(|e| LoadError::Loader(e.to_string())));
    shim.as_ref().map_err(Clone::clone)
}

fn open(found: &Installation) -> io::Result<Shim> {
    let mut file = File::from(memfd_create("tt_metal_shim", MemfdFlags::CLOEXEC)?);
    file.write_all(found.shim)?;
    // SAFETY: these are the two libraries that the build paired. Their initialisers only build
    // tables, and neither is unloaded while tt-metal's threads or exit handlers could run.
    let open = |path: &str| unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) };
    // The shim asks for tt-metal by its bare name, which the loader matches to this one.
    mem::forget(open(found.library).map_err(io::Error::other)?);
    let shim = open(&format!("/proc/self/fd/{}", file.as_raw_fd())).map_err(io::Error::other)?;
    // The loader knows the shim by that path, so no other file may get its descriptor.
    mem::forget(file);
    // SAFETY: the bindings and the shim are made from the same header.
    unsafe { Shim::from_library(shim) }.map_err(io::Error::other)
}
