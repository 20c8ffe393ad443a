//! Packed weights on disk. `docs/ops/gemv.md` gives the format.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    ops::Range,
    path::Path,
};

use bytemuck::{Pod, Zeroable};
use komorebi_device::Draft;
use komorebi_tile::TILE;
use ndarray::Array2;

use super::weights::{FORMATS, Weights, bias_format, panels};
use crate::{
    Element, Error, Format, Layout, Result, Session, Tensor, base::version,
    ops::formats::element_bytes,
};

const MAGIC: [u8; 8] = *b"KMRGEMV\0";
const VERSION: u32 = 1;
/// Pages that are held on the host at once.
const PAGES_AT_ONCE: usize = 256;

/// Little endian, like every host that the crate builds for.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Header {
    magic: [u8; 8],
    version: u32,
    format: u16,
    has_bias: u16,
    n: u64,
    k: u64,
}

fn failed(verb: &str, path: &Path) -> impl Fn(io::Error) -> Error + use<> {
    let action = format!("{verb} the weights {}", path.display());
    move |cause| Error::io(&action, cause)
}

fn pieces(tensor: &Tensor) -> impl Iterator<Item = Range<usize>> + use<> {
    let pages = tensor.pages();
    (0..pages).step_by(PAGES_AT_ONCE).map(move |first| first..pages.min(first + PAGES_AT_ONCE))
}

fn first_row<T: Element>(tensor: &Tensor) -> Result<Vec<u8>> {
    let row: Array2<T> = tensor.read_rows(0..1)?;
    Ok(bytemuck::pod_collect_to_vec(&Vec::from_iter(row)))
}

impl Weights {
    /// Saves them as they are packed, so that [`load`](Self::load) has nothing to convert. The file
    /// is written whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, [n, k]) = (path.as_ref(), self.shape.map(|length| length as u64));
        let failed = failed("save", path);
        let mut file = Draft::new(path).map_err(&failed)?;
        let mut hasher = blake3::Hasher::new();
        let mut put = |bytes: &[u8]| {
            hasher.update(bytes);
            file.write_all(bytes).map_err(&failed)
        };
        let (format, has_bias) = (self.format.code().into(), self.bias.is_some().into());
        let header = Header { magic: MAGIC, version: VERSION, format, has_bias, n, k };
        put(bytemuck::bytes_of(&header))?;
        for pages in pieces(&self.packed) {
            put(&self.packed.read_pages(pages)?)?;
        }
        if let Some(bias) = &self.bias {
            match bias.format() {
                Format::F64 => put(&first_row::<f64>(bias)?)?,
                _ => put(&first_row::<f32>(bias)?)?,
            }
        }
        file.write_all(hasher.finalize().as_bytes()).map_err(&failed)?;
        file.commit().map_err(&failed)
    }

    /// Loads what [`save`](Self::save) wrote, on any target. A file that is cut off is refused
    /// before anything is allocated, and a damaged one once it has been read.
    pub fn load(session: &Session, path: impl AsRef<Path>) -> Result<Self> {
        let failed = failed("load", path.as_ref());
        let refuse = |why: String| failed(io::Error::new(io::ErrorKind::InvalidData, why));
        // Opening a pipe could wait for ever.
        if !fs::metadata(&path).map_err(&failed)?.is_file() {
            return Err(refuse("it is not an ordinary file".into()));
        }
        let mut file = File::open(path.as_ref()).map_err(&failed)?;
        let length = file.metadata().map_err(&failed)?.len();
        let mut header = Header::zeroed();
        if length >= size_of::<Header>() as u64 {
            file.read_exact(bytemuck::bytes_of_mut(&mut header)).map_err(&failed)?;
        }
        let format = FORMATS.into_iter().find(|format| u16::from(format.code()) == header.format);
        let format = match (header.magic, header.version, format) {
            (MAGIC, VERSION, Some(format)) if header.has_bias <= 1 => format,
            (MAGIC, VERSION, _) => return Err(refuse("its header is damaged".into())),
            (MAGIC, other, _) => return Err(refuse(version::mismatch(other, VERSION))),
            _ => return Err(refuse("it is not a file that `Weights::save` wrote".into())),
        };
        let shape @ [n, k] = [header.n as usize, header.k as usize];
        let pages = panels(n).blocks([k.div_ceil(TILE), n.div_ceil(TILE)]);
        let page_bytes = panels(n).block_tiles() * format.tile_bytes() as usize;
        let bias_element = element_bytes(bias_format(format));
        let bias_bytes = n.saturating_mul(usize::from(header.has_bias) * bias_element);
        let needed = pages as u128 * page_bytes as u128
            + bias_bytes as u128
            + (size_of::<Header>() + blake3::OUT_LEN) as u128;
        if needed != length.into() {
            return Err(refuse(format!(
                "{shape:?} of {format} takes {needed} bytes, and the file has {length}"
            )));
        }

        let mut hasher = blake3::Hasher::new();
        hasher.update(bytemuck::bytes_of(&header));
        let mut take = |count: usize| -> Result<Vec<u8>> {
            let mut bytes = vec![0; count];
            file.read_exact(&mut bytes).map_err(&failed)?;
            hasher.update(&bytes);
            Ok(bytes)
        };
        let packed = session.zeros_in([pages, page_bytes], Format::U8, Layout::Row)?;
        for pages in pieces(&packed) {
            packed.write_pages(pages.start, &take(pages.len() * page_bytes)?)?;
        }
        let bias = take(bias_bytes)?;
        let mut hash = [0; blake3::OUT_LEN];
        file.read_exact(&mut hash).map_err(&failed)?;
        if hasher.finalize() != hash {
            return Err(refuse("it is damaged: its checksum does not match".into()));
        }
        let weights = Self { session: session.clone(), shape, format, packed, bias: None };
        match format {
            _ if header.has_bias == 0 => Ok(weights),
            Format::F64 => weights.with_bias(&bytemuck::pod_collect_to_vec::<u8, f64>(&bias)),
            _ => weights.with_bias(&bytemuck::pod_collect_to_vec::<u8, f32>(&bias)),
        }
    }
}
