//! numpy's .npz format: a zip archive of .npy files, stored or deflated.

use std::io::{Read, Seek};

use zip::{CompressionMethod, ZipArchive, result::ZipError};

use super::{Array, Parsed, described, npy::Header};
use crate::failure::shown;

/// Deflate cannot shrink anything by more.
const MAX_COMPRESSION: u64 = 1032;

#[derive(Debug)]
pub struct Archive<R> {
    zip: ZipArchive<R>,
    size: u64,
    /// The arrays' names, without `.npy`.
    pub names: Vec<String>,
}

fn damaged(error: ZipError) -> String {
    format!("its archive is cut off or damaged: {error}")
}

impl<R: Read + Seek> Archive<R> {
    /// Opens a file of `size` bytes.
    pub fn open(reader: R, size: u64) -> Parsed<Self> {
        let zip = ZipArchive::new(reader).map_err(damaged)?;
        let members = zip.file_names().map(|member| member.map(String::from));
        let members = members.collect::<Result<Vec<_>, _>>().map_err(damaged)?;
        let names = members.iter().filter_map(|member| member.strip_suffix(".npy"));
        let names: Vec<_> = names.map(String::from).collect();
        if members.iter().any(|member| member == "xl/workbook.xml") {
            return Err(
                "it is a spreadsheet; export its numbers as CSV, and convert that to .npy".into()
            );
        } else if names.is_empty() && !members.is_empty() {
            return Err("it is an archive with no .npy file; unpack it, or if it is a checkpoint \
                        save it as safetensors"
                .into());
        }
        Ok(Self { zip, size, names })
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|known| known == name)
    }

    /// Reads one array. The name may end in `.npy`.
    pub fn choose(&mut self, wanted: Option<&str>) -> Parsed<Array> {
        let wanted = wanted.map(|name| match name.strip_suffix(".npy") {
            Some(plain) if !self.has(name) => plain,
            _ => name,
        });
        let names: Vec<_> = self.names.iter().map(String::as_str).collect();
        let name = super::choose(&names, wanted)?.to_owned();
        self.member(&name, Header::array)
    }

    /// Gives `read` the header of one .npy file, and the bytes after that.
    pub fn member<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(Header, &mut dyn Read) -> Parsed<T>,
    ) -> Parsed<T> {
        if !self.has(name) {
            return Err(format!("it has no array `{}`", shown(name)));
        }
        let mut member = self.zip.by_name(&format!("{name}.npy")).map_err(damaged)?;
        let (packed, claimed) = (member.compressed_size(), member.size());
        let ratio =
            if member.compression() == CompressionMethod::Stored { 1 } else { MAX_COMPRESSION };
        let read_all = || {
            if packed > self.size || claimed > packed.saturating_mul(ratio) {
                return Err(format!("it claims {claimed} bytes, which the file cannot hold"));
            }
            let content = read(Header::read(&mut member, claimed)?, &mut member)?;
            // The checksum is compared when the end is reached.
            match member.read(&mut [0]).map_err(described)? {
                0 => Ok(content),
                _ => Err("it is longer than the archive says".into()),
            }
        };
        read_all().map_err(|problem| format!("array `{}`: {problem}", shown(name)))
    }
}
