//! The .npz archive that `scipy.sparse.save_npz` writes.
//!
//! It has the arrays `format`, `shape` and `data`, and says where each value of `data` belongs:
//!
//! | `format` | Other arrays |
//! |---|---|
//! | `coo` | `row` and `col`, or `coords` with one row for each axis |
//! | `csr`, `csc` | `indices`, and in `indptr` where each row's or column's entries start |
//! | `bsr` | as `csr`, where each entry of `data` is a block |
//! | `dia` | `offsets`; `data[d, j]` is in column `j` of the diagonal `offsets[d]` |

use std::io::{Read, Seek};

use npyz::TypeChar;

use super::{Array, Kind, Parsed, Sparse, described, npy::Header, npz::Archive};
use crate::failure::shown;

type Entries = Vec<(usize, f64)>;

pub fn is_sparse(archive: &mut Archive<impl Read + Seek>) -> bool {
    ["shape", "data"].iter().all(|name| archive.has(name)) && archive.member("format", text).is_ok()
}

/// A short ASCII string, which numpy stores with one or with four bytes for each character.
fn text(header: Header, reader: &mut dyn Read) -> Parsed<String> {
    if !matches!(header.element.type_char(), TypeChar::ByteStr | TypeChar::UnicodeStr) {
        return Err("it is not text".into());
    }
    let mut bytes = Vec::new();
    reader.take(64).read_to_end(&mut bytes).map_err(described)?;
    Ok(bytes.into_iter().filter(|&byte| byte != 0).map(char::from).collect())
}

fn damaged<T>(problem: impl AsRef<str>) -> Parsed<T> {
    Err(format!("its sparse matrix is damaged: {}", problem.as_ref()))
}

/// An array of integers, in row-major order.
fn integers<T: TryFrom<i64>>(
    archive: &mut Archive<impl Read + Seek>,
    name: &str,
) -> Parsed<Vec<T>> {
    let array = archive.member(name, Header::array)?;
    let mut all = reserved(array.shape().iter().product())?;
    for value in array.values() {
        // An f64 holds every integer up to 2^53.
        let is_exact = value.fract() == 0.0 && value.abs() < (1_u64 << 53) as f64;
        match T::try_from(value as i64) {
            Ok(integer) if is_exact => all.push(integer),
            _ => return damaged(format!("`{name}` cannot hold {value}")),
        }
    }
    Ok(all)
}

fn reserved<T>(count: usize) -> Parsed<Vec<T>> {
    let mut list = Vec::new();
    let reserved = list.try_reserve_exact(count);
    reserved
        .map(|()| list)
        .map_err(|_| format!("{count} entries do not fit in this machine's memory"))
}

pub fn read(archive: &mut Archive<impl Read + Seek>) -> Parsed<Sparse> {
    let format = archive.member("format", text)?;
    let shape: Vec<usize> = integers(archive, "shape")?;
    Sparse::check_shape(&shape)?;
    let (data, is_boolean) = archive.member("data", |header, reader| {
        let is_boolean = header.element.type_char() == TypeChar::Bool;
        Ok((header.array(reader)?, is_boolean))
    })?;

    let entries = match (format.as_str(), &shape[..], data.shape()) {
        ("coo", [_, ..], [_]) => {
            let coordinates = if archive.has("coords") {
                integers(archive, "coords")?
            } else {
                [integers(archive, "row")?, integers(archive, "col")?].concat()
            };
            listed(&shape, &coordinates, &data)?
        }
        ("csr", &[columns], [_]) => compressed(archive, [1, columns], [1, 1], false, &data)?,
        ("csr" | "csc", &[rows, columns], [_]) => {
            compressed(archive, [rows, columns], [1, 1], format == "csc", &data)?
        }
        ("bsr", &[rows, columns], &[_, height, width])
            if rows.checked_rem(height) == Some(0) && columns.checked_rem(width) == Some(0) =>
        {
            compressed(archive, [rows, columns], [height, width], false, &data)?
        }
        ("dia", &[rows, columns], [_, _]) => {
            diagonals([rows, columns], &integers(archive, "offsets")?, &data)?
        }
        ("coo" | "csr" | "csc" | "bsr" | "dia", _, stored) => {
            return damaged(format!("`data` is {stored:?}, for a {format} matrix of {shape:?}"));
        }
        _ => {
            return Err(format!(
                "its sparse format is `{}`; save it with `scipy.sparse.save_npz(FILE, A.tocsr())`",
                shown(&format)
            ));
        }
    };
    let kind = if matches!(data.kind(), Kind::F16 | Kind::Bf16) { Kind::F32 } else { data.kind() };
    let mut sparse = Sparse::new(shape, kind, entries)?;
    if is_boolean {
        // True and true is true.
        sparse.entries.iter_mut().for_each(|(_, value)| *value = value.min(1.0));
    }
    Ok(sparse)
}

/// `coordinates` has every entry's index along the first axis, then along the second, and so on.
fn listed(shape: &[usize], coordinates: &[usize], data: &Array) -> Parsed<Entries> {
    let count = data.shape()[0];
    if coordinates.len() != count * shape.len() {
        return damaged(format!("{count} values have {} coordinates", coordinates.len()));
    }
    let mut entries = reserved(count)?;
    entries.extend(data.values().map(|value| (0, value)));
    for (&length, indices) in shape.iter().zip(coordinates.chunks(count.max(1))) {
        for ((flat, _), &index) in entries.iter_mut().zip(indices) {
            if index >= length {
                return damaged(format!("index {index} is outside shape {shape:?}"));
            }
            *flat = *flat * length + index;
        }
    }
    Ok(entries)
}

/// Compressed rows of blocks of `height` x `width` values, or with `by_columns` compressed columns.
fn compressed(
    archive: &mut Archive<impl Read + Seek>,
    [rows, columns]: [usize; 2],
    [height, width]: [usize; 2],
    by_columns: bool,
    data: &Array,
) -> Parsed<Entries> {
    let starts: Vec<usize> = integers(archive, "indptr")?;
    let indices: Vec<usize> = integers(archive, "indices")?;
    let (outer, inner) =
        if by_columns { (columns, rows) } else { (rows / height, columns / width) };
    if indices.len() != data.shape()[0] {
        return damaged("`indices` and `data` differ in length");
    }
    if starts.len() != outer + 1
        || starts[0] != 0
        || !starts.is_sorted()
        || starts[outer] > indices.len()
    {
        let (count, last) = (outer + 1, indices.len());
        return damaged(format!("`indptr` must be {count} numbers that rise from 0 to {last}"));
    }
    let (mut entries, mut values) = (reserved(starts[outer] * height * width)?, data.values());
    for (major, range) in starts.windows(2).enumerate() {
        for &minor in &indices[range[0]..range[1]] {
            if minor >= inner {
                return damaged(format!("index {minor} is outside shape [{rows}, {columns}]"));
            }
            let (row, column) = if by_columns { (minor, major) } else { (major, minor) };
            let corner = row * height * columns + column * width;
            let places = (0..height * width).map(|at| corner + at / width * columns + at % width);
            entries.extend(places.zip(&mut values));
        }
    }
    Ok(entries)
}

/// The parts of a stored diagonal that lie outside the matrix are padding.
fn diagonals([rows, columns]: [usize; 2], offsets: &[isize], data: &Array) -> Parsed<Entries> {
    let (count, length) = (data.shape()[0], data.shape()[1]);
    if offsets.len() != count {
        return damaged(format!("{count} diagonals have {} offsets", offsets.len()));
    }
    let mut entries = reserved(count * length)?;
    entries.extend(data.values().enumerate().filter_map(|(at, value)| {
        let column = at % length;
        let row = column.checked_add_signed(-offsets[at / length])?;
        (row < rows && column < columns).then(|| (row * columns + column, value))
    }));
    Ok(entries)
}
