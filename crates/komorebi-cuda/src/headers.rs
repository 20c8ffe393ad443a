//! The target's headers on disk.

use std::path::PathBuf;

use komorebi_device::{Cache, DeviceError};

static OWN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));
static API: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/api.rs"));

/// NVRTC has no standard headers, and one of ours stands in for these.
const STANDARD: [&str; 6] = ["stdint.h", "stddef.h", "string.h", "cstdint", "cstddef", "cstring"];

/// Writes the headers out, and returns their folder.
pub fn unpack(cache: &mut Cache) -> Result<PathBuf, DeviceError> {
    let standard = STANDARD.map(|name| (name, "#include \"libc/stdint.h\"\n"));
    cache.unpack_and_pin("komorebi-cuda/include", &[OWN, API, &standard].concat())
}
