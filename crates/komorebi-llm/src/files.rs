//! The files of a checkpoint: opening one, and reading the settings of one that holds JSON.

use std::{
    fmt::Display,
    fs::{self, File},
    io::{ErrorKind, Read},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value};

use crate::{Error, Result};

/// Several times the largest published `tokenizer.json`.
const MAX_TEXT_BYTES: u64 = 256 << 20;

/// Whether a folder has this entry. A broken link counts, so that it is reported and not skipped.
pub fn present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Opens a regular file that is no Git LFS pointer, and gives its size.
pub fn open(path: &Path) -> Result<(File, u64)> {
    let refuse = |problem: &dyn Display| Error::file(path, problem);
    // Opening a pipe would block, so its kind is checked first.
    let metadata = fs::metadata(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => refuse(&"it is missing; download the model's folder in full"),
        _ => refuse(&error),
    })?;
    if !metadata.is_file() {
        return Err(refuse(&"it is not a regular file"));
    }
    let file = File::open(path).map_err(|error| refuse(&error))?;
    let mut start = [0; 23];
    if file.read_exact_at(&mut start, 0).is_ok() && start == *b"version https://git-lfs" {
        return Err(refuse(
            &"it is a Git LFS pointer and not the file itself; \
              run `git lfs pull` in its folder, or download the model with `hf download`",
        ));
    }
    Ok((file, metadata.len()))
}

/// The text of a file in UTF-8, or in UTF-16 with a byte-order mark.
pub fn text(path: &Path) -> Result<String> {
    let (mut file, size) = open(path)?;
    if size > MAX_TEXT_BYTES {
        let limit = MAX_TEXT_BYTES >> 20;
        return Err(Error::file(path, format!("it has {size} bytes; the limit is {limit} MiB")));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(|error| Error::file(path, error))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The start of a text from a file, to quote in a message.
pub fn excerpt(text: impl Display) -> String {
    let text = text.to_string().replace(char::is_control, " ");
    match text.char_indices().nth(160) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

/// A JSON object. Its getters take `null` for a missing key, and refuse a value of another type.
pub struct Settings {
    pub path: PathBuf,
    pub values: Map<String, Value>,
}

impl Settings {
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        match serde_json::from_str(text) {
            Ok(Value::Object(values)) => Ok(Self { path: path.into(), values }),
            Ok(_) => Err(Error::file(path, "it must hold a JSON object")),
            Err(error) => Err(Error::file(path, format!("it is not valid JSON: {error}"))),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, &text(path)?)
    }

    /// A missing file has no settings.
    pub fn read_if_present(path: &Path) -> Result<Self> {
        if present(path) { Self::read(path) } else { Self::parse(path, "{}") }
    }

    pub fn invalid(&self, problem: impl ToString) -> Error {
        Error::file(&self.path, problem)
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.values.get(key).filter(|value| !value.is_null())
    }

    /// A value that `convert` accepts. `expected` says which those are.
    pub fn typed<'a, T>(
        &'a self,
        key: &str,
        expected: &str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.get(key) else { return Ok(None) };
        let wrong = || self.invalid(format!("`{key}` is {}, not {expected}", excerpt(value)));
        convert(value).map(Some).ok_or_else(wrong)
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.typed(key, "true or false", Value::as_bool)
    }

    pub fn string(&self, key: &str) -> Result<Option<&str>> {
        self.typed(key, "a string", Value::as_str)
    }

    pub fn positive(&self, key: &str) -> Result<Option<f64>> {
        self.typed(key, "a number above 0", |value| value.as_f64().filter(|&number| number > 0.0))
    }

    pub fn whole(&self, key: &str, least: usize, most: usize) -> Result<Option<usize>> {
        self.typed(key, &format!("a whole number from {least} to {most}"), |value| {
            whole(value).map(|number| number as usize).filter(|n| (least..=most).contains(n))
        })
    }

    /// One value or a list of them.
    pub fn list<'a, T>(
        &'a self,
        key: &str,
        expected: &str,
        convert: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Vec<T>> {
        let list = self.typed(key, expected, |value| match value {
            Value::Array(values) => values.iter().map(convert).collect(),
            one => Some(vec![convert(one)?]),
        })?;
        Ok(list.unwrap_or_default())
    }

    /// An object inside this one. An empty object counts as missing.
    pub fn object(&self, key: &str) -> Result<Option<Self>> {
        let values = self.typed(key, "an object", Value::as_object)?;
        let values = values.filter(|values| !values.is_empty());
        Ok(values.map(|values| Self { path: self.path.clone(), values: values.clone() }))
    }
}

/// A whole number, which some writers spell as `8.0`.
pub fn whole(value: &Value) -> Option<u32> {
    value.as_f64().filter(|&number| f64::from(number as u32) == number).map(|number| number as u32)
}
