//! numpy's .npy format, versions 1 to 3: a magic string, a header that is a Python dictionary, and
//! the elements.
//!
//! Arrays of plain numbers use three forms of Python's literals and no nesting, so the header is read
//! here, with every sum checked, and not by a general parser.

use std::io::{self, Read, Write};

use super::{
    Parsed,
    array::{Array, Kind, Stored},
    described,
};
use crate::failure::shown;

pub const MAGIC: &[u8; 6] = b"\x93NUMPY";
const MOST_HEADER_BYTES: u32 = 65_535;

/// numpy has no bfloat16 of its own: that of `ml_dtypes` is saved as two opaque bytes.
const TYPES: [(&str, Kind); 13] = [
    ("f8", Kind::F64),
    ("f4", Kind::F32),
    ("f2", Kind::F16),
    ("V2", Kind::Bf16),
    ("i8", Kind::I64),
    ("i4", Kind::I32),
    ("i2", Kind::I16),
    ("i1", Kind::I8),
    ("u8", Kind::U64),
    ("u4", Kind::U32),
    ("u2", Kind::U16),
    ("u1", Kind::U8),
    ("b1", Kind::U8),
];

/// Reads a file of `size` bytes.
pub fn read(reader: &mut dyn Read, size: u64) -> Parsed<Array> {
    let mut start = [0; 8];
    reader.read_exact(&mut start).map_err(described)?;
    let width = match start.strip_prefix(MAGIC) {
        Some([1, _]) => 2,
        Some([2 | 3, _]) => 4,
        Some([major, minor]) => {
            return Err(format!("it is .npy version {major}.{minor}; versions 1 to 3 can be read"));
        }
        _ => return Err("it is not a .npy file".into()),
    };
    let mut length = [0; 4];
    reader.read_exact(&mut length[..width]).map_err(described)?;
    let length = u32::from_le_bytes(length);
    let Some(held) = size.checked_sub(8 + width as u64 + u64::from(length)) else {
        return Err(format!("it is cut off: its header claims {length} bytes, and it has {size}"));
    };
    if length > MOST_HEADER_BYTES {
        return Err(format!("its header has {length} bytes, and the limit is {MOST_HEADER_BYTES}"));
    }
    let mut header = vec![0; length as usize];
    reader.read_exact(&mut header).map_err(described)?;
    let stored = parse_header(&String::from_utf8_lossy(&header))?;

    let (needed, shape) = (stored.bytes()?, &stored.shape);
    if needed > held {
        return Err(format!(
            "it is cut off: shape {shape:?} needs {needed} bytes, and it holds {held}"
        ));
    } else if needed < held {
        return Err(format!(
            "shape {shape:?} needs {needed} bytes, and it holds {held}; it is damaged, or holds \
             several arrays, which belong in a .npz file"
        ));
    }
    stored.read(reader)
}

fn parse_header(header: &str) -> Parsed<Stored> {
    let plain = header.replace(char::is_whitespace, "").replace('"', "'");
    let damaged = || format!("its header is damaged: `{}`", shown(header.trim()));
    let after = |key: &str| plain.split_once(&format!("'{key}':")).map(|(_, value)| value);
    let between = |key: &str, open: char, close: char| {
        let value = after(key).and_then(|value| value.strip_prefix(open)?.split_once(close));
        value.map(|(inside, _)| inside).ok_or_else(damaged)
    };

    if after("descr").is_some_and(|value| value.starts_with('[')) {
        return Err("it holds records; save one field as an array of plain numbers".into());
    }
    let descr = between("descr", '\'', '\'')?;
    let name = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
    let Some(&(_, kind)) = TYPES.iter().find(|(known, _)| *known == name) else {
        let what = match name.as_bytes() {
            [b'c', ..] => "complex numbers",
            [b'O', ..] => "Python objects",
            [b'S' | b'U', ..] => "text",
            _ => "elements",
        };
        return Err(format!(
            "it holds {what} of type `{}`; save real floats of up to 64 bits, integers or booleans",
            shown(descr)
        ));
    };
    let column_major = match after("fortran_order") {
        Some(value) if value.starts_with("True") => true,
        Some(value) if value.starts_with("False") => false,
        _ => return Err(damaged()),
    };
    // Python 2 wrote an `L` after a long integer.
    let length = |text: &str| text.trim_end_matches('L').parse().map_err(|_| damaged());
    let shape = between("shape", '(', ')')?.split_terminator(',').map(length);
    let shape = shape.collect::<Parsed<_>>()?;
    Ok(Stored { kind, shape, big_endian: descr.starts_with('>'), column_major })
}

pub fn write(out: &mut dyn Write, array: &Array) -> io::Result<()> {
    let (name, _) = TYPES.iter().find(|(_, kind)| *kind == array.kind()).expect("all are listed");
    let order = if cfg!(target_endian = "big") { '>' } else { '<' };
    let shape: String = array.shape().iter().map(|length| format!("{length},")).collect();
    let header =
        format!("{{'descr': '{order}{name}', 'fortran_order': False, 'shape': ({shape}), }}");
    // The elements start at a multiple of 64.
    let length = (10 + header.len() + 1).next_multiple_of(64) - 10;
    let word = u16::try_from(length).map_err(|_| io::Error::other("it has too many axes"))?;
    let padded = header.clone() + &" ".repeat(length - header.len() - 1) + "\n";
    out.write_all(&[MAGIC.as_slice(), &[1, 0], &word.to_le_bytes(), padded.as_bytes()].concat())?;
    array.with_bytes(|bytes| out.write_all(bytes))
}
