//! Sources that exist only in memory, written out so that a compiler can read them.
//!
//! A tree goes to `<cache>/sources/<hash>/<label>`. [`shown`] cuts all but the label from a path,
//! so that messages name the file as its author knows it.

use std::{fs, path::PathBuf};

use crate::{Cache, DeviceError, Key};

const FOLDER: &str = "sources";

impl Cache {
    /// Writes files (relative path, text) under a folder whose path ends in `label`, and returns
    /// that folder. Its name depends on the content. A missing or damaged file is written again.
    pub fn unpack<N, T>(&self, label: &str, files: &[(N, T)]) -> Result<PathBuf, DeviceError>
    where
        N: AsRef<str>,
        T: AsRef<str>,
    {
        let mut key = Key::new().with(label);
        for (name, text) in files {
            key = key.with(name.as_ref()).with(text.as_ref());
        }
        let folder = self.root().join(FOLDER).join(key.hex()).join(label);
        for (name, text) in files {
            let (path, text) = (folder.join(name.as_ref()), text.as_ref().as_bytes());
            if fs::read(&path).is_ok_and(|found| found == text) {
                continue;
            }
            self.publish(&path, text)?;
        }
        Ok(folder.components().collect())
    }
}

/// `text` with each path of an unpacked source cut down to its label and name.
pub fn shown(cache: &Cache, text: &str) -> String {
    let prefix = format!("{}/", cache.root().join(FOLDER).display());
    let mut parts = text.split(&prefix);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |all, part| all + part.get(Key::HEX_LENGTH + 1..).unwrap_or(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_source_is_written_again_and_shown_by_its_label() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path()).unwrap();
        let files = [("deep/a.h", "int a;")];
        let path = cache.unpack("kernels", &files).unwrap().join("deep/a.h");
        fs::write(&path, "int b;").unwrap();
        cache.unpack("kernels", &files).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "int a;");
        let message = format!("In {0}:3, from {0}:9", path.display());
        assert_eq!(shown(&cache, &message), "In kernels/deep/a.h:3, from kernels/deep/a.h:9");
    }
}
