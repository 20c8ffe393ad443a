//! Finds tt-metal under a prefix, and which version it is.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// The one version for which a shim exists. tt-metal's C++ interface changes with every release.
pub const SUPPORTED: &str = "0.59.0";

/// A tt-metal of the supported version.
#[derive(Debug)]
pub struct Installation {
    pub include_dir: PathBuf,
    pub library_dir: PathBuf,
}

/// The folder under `prefix` that holds tt-metal's library.
pub fn library_dir(prefix: &Path) -> Option<PathBuf> {
    let folders = ["lib", "lib64", "lib/x86_64-linux-gnu"].map(|folder| prefix.join(folder));
    folders.into_iter().find(|folder| folder.join("libtt_metal.so").exists())
}

/// Checks the tt-metal under `prefix`. `stated` is the user's word for its version.
pub fn inspect(prefix: &Path, stated: Option<&str>) -> Result<Installation, String> {
    let shown = prefix.display();
    let include_dir = prefix.join("include");
    let library_dir = library_dir(prefix)
        .filter(|_| prefix.is_absolute() && include_dir.join("tt-metalium/host_api.hpp").exists())
        .ok_or_else(|| {
            format!(
                "no tt-metal is installed in {shown}; TT_METAL_PREFIX must be the absolute path of \
                 the folder that holds lib/libtt_metal.so and include/tt-metalium/host_api.hpp"
            )
        })?;
    let version = conda_version(prefix)
        .or_else(|| cmake_version(&library_dir))
        .or(stated.map(str::to_owned))
        .ok_or_else(|| {
            format!(
                "the tt-metal in {shown} does not record its version; if it is {SUPPORTED}, \
                 set TT_METAL_VERSION={SUPPORTED}"
            )
        })?;
    if version != SUPPORTED {
        return Err(format!(
            "the tt-metal in {shown} is version {version}, and only {SUPPORTED} is supported; \
             install that and set TT_METAL_PREFIX to its folder"
        ));
    }
    Ok(Installation { include_dir, library_dir })
}

fn conda_version(prefix: &Path) -> Option<String> {
    fs::read_dir(prefix.join("conda-meta")).ok()?.flatten().find_map(|record| {
        let name = record.file_name().into_string().ok()?;
        let (version, _build) = name.strip_prefix("tt-metalium-")?.split_once('-')?;
        version.starts_with(|first: char| first.is_ascii_digit()).then(|| version.to_owned())
    })
}

fn cmake_version(library_dir: &Path) -> Option<String> {
    let file = library_dir.join("cmake/tt-metalium/tt-metalium-config-version.cmake");
    let text = fs::read_to_string(file).ok()?;
    let (version, _) = text.split_once("set(PACKAGE_VERSION \"")?.1.split_once('"')?;
    // A build from outside a git checkout calls itself 0.0.
    (!version.trim_matches(['0', '.']).is_empty()).then(|| version.to_owned())
}
