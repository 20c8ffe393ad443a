//! numpy's .npz format: a zip archive of .npy files, stored or deflated.

use std::io::{Read, Seek};

use zip::{CompressionMethod, ZipArchive, result::ZipError};

use super::{Array, Parsed, choose, described, npy};
use crate::failure::shown;

/// Deflate cannot shrink anything by more.
const MOST_COMPRESSION: u64 = 1032;

fn damaged(error: ZipError) -> String {
    format!("its archive is cut off or damaged: {error}")
}

/// Reads one array of a file of `size` bytes.
pub fn read(reader: impl Read + Seek, size: u64, name: Option<&str>) -> Parsed<Array> {
    let mut archive = ZipArchive::new(reader).map_err(damaged)?;
    let members = archive.file_names().map(|member| member.map(String::from));
    let members = members.collect::<Result<Vec<_>, _>>().map_err(damaged)?;
    let names: Vec<_> = members.iter().filter_map(|member| member.strip_suffix(".npy")).collect();
    if names.is_empty() && !members.is_empty() {
        return Err("it is an archive with no .npy file; save a checkpoint as safetensors".into());
    }
    let plain = name.map(|name| match name.strip_suffix(".npy") {
        Some(plain) if !names.contains(&name) => plain,
        _ => name,
    });
    let name = choose(&names, plain)?;

    let mut member = archive.by_name(&format!("{name}.npy")).map_err(damaged)?;
    let (packed, claimed) = (member.compressed_size(), member.size());
    let ratio =
        if member.compression() == CompressionMethod::Stored { 1 } else { MOST_COMPRESSION };
    let mut read = || {
        if packed > size || claimed > packed.saturating_mul(ratio) {
            return Err(format!("it claims {claimed} bytes, which the file cannot hold"));
        }
        let array = npy::read(&mut member, claimed)?;
        // The checksum is compared when the end is reached.
        match member.read(&mut [0]).map_err(described)? {
            0 => Ok(array),
            _ => Err("it is longer than the archive says".into()),
        }
    };
    read().map_err(|problem| format!("array `{}`: {problem}", shown(name)))
}
