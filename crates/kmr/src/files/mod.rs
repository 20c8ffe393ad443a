//! Arrays in files. A file's kind is told by its first bytes, not by its name.
//!
//! Nothing that a file says about itself is trusted: every length in a header is held against the
//! size of the file before memory is taken for it.

mod array;
mod npy;
mod save;

use std::{
    fs::{self, File},
    io::{self, BufReader, Read},
    path::Path,
};

pub use array::{Array, zeroed};
pub use save::Destination;

use crate::{Failure, Result};

/// The error completes "cannot read FILE: ...".
type Parsed<T> = Result<T, String>;

/// Reads the array in a file.
pub fn read(path: &Path) -> Result<Array> {
    let parse = || {
        let (file, bytes) = open(path)?;
        npy::read(&mut BufReader::new(file), bytes)
    };
    parse().map_err(|problem| cannot_read(path, problem))
}

/// Reads a text file of at most `limit` bytes.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let parse = || {
        let (file, bytes) = open(path)?;
        text(file, bytes, limit)
    };
    parse().map_err(|problem| cannot_read(path, problem))
}

fn cannot_read(path: &Path, problem: String) -> Failure {
    Failure::file(format!("cannot read {}: {problem}", path.display()))
}

/// The file and its size. Opening a pipe could wait for ever, and a device has no end.
fn open(path: &Path) -> Parsed<(File, u64)> {
    let metadata = fs::metadata(path).map_err(described)?;
    if metadata.is_dir() {
        return Err("it is a folder".into());
    } else if !metadata.is_file() {
        return Err("it is a pipe or a device; save its content to a file first".into());
    }
    Ok((File::open(path).map_err(described)?, metadata.len()))
}

fn described(error: io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "it does not exist".into(),
        io::ErrorKind::UnexpectedEof => "it is cut off".into(),
        _ => error.to_string(),
    }
}

/// Text as editors save it: UTF-8 or UTF-16 with a byte-order mark, and any ending of lines. Bytes
/// of another encoding, as a comment may hold, become U+FFFD.
fn text(reader: impl Read, size: u64, limit: u64) -> Parsed<String> {
    if size > limit {
        return Err(format!("it has {size} bytes, and the limit is {} MiB", limit >> 20));
    }
    let mut bytes = Vec::new();
    reader.take(size).read_to_end(&mut bytes).map_err(described)?;
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    };
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}
