//! Sources that exist only in memory, written out so that a compiler can read them.
//!
//! A tree goes to `<cache>/sources/<hash>/<label>`. [`shown`] cuts all but the label from a path,
//! so that messages name the file as its author knows it.

use std::{
    fs::{self, File},
    path::{Component, Path, PathBuf},
};

use super::{
    Cache, Key,
    tidy::{self, SOURCES, touch},
};
use crate::DeviceError;

impl Cache {
    /// Writes files (relative path, text) under a folder whose path ends in `label`, and returns
    /// that folder. Its name depends on the content. A missing or damaged file is written again.
    /// The folder is safe from eviction for an hour.
    pub fn unpack<N, T>(&self, label: &str, files: &[(N, T)]) -> Result<PathBuf, DeviceError>
    where
        N: AsRef<str>,
        T: AsRef<str>,
    {
        let _in_use = tidy::hold_off(self.root());
        let parts = files.iter().flat_map(|(name, text)| [name.as_ref(), text.as_ref()]);
        let key = parts.fold(Key::new().with(label), Key::with);
        let tree = self.root().join(SOURCES).join(key.hex());
        touch(&tree);
        let folder = tree.join(label);
        for (name, text) in files {
            let (path, text) = (folder.join(name.as_ref()), text.as_ref().as_bytes());
            if fs::read(&path).is_ok_and(|found| found == text) {
                continue;
            }
            self.publish(&path, text)?;
        }
        Ok(folder.components().collect())
    }

    /// Like [`unpack`](Self::unpack), for a folder that must last as long as this cache and its
    /// later clones do.
    pub fn unpack_and_pin(
        &mut self,
        label: &str,
        files: &[(&str, impl AsRef<str>)],
    ) -> Result<PathBuf, DeviceError> {
        let folder = self.unpack(label, files)?;
        let tree = folder.ancestors().nth(Path::new(label).components().count());
        let pin = tree.and_then(|tree| File::open(tree).ok());
        self.pins.extend(pin.filter(|pin| pin.lock_shared().is_ok()).map(Into::into));
        Ok(folder)
    }

    /// Whether a path lies in an unpacked tree. Such a path contains a hash of its content, so the
    /// file never changes.
    pub fn is_unpacked(&self, path: &Path) -> bool {
        let within = path.strip_prefix(self.root()).and_then(|path| path.strip_prefix(SOURCES));
        // The first part is the tree's hash, which `..` must not climb out of.
        let depth = |depth: usize, part| match part {
            Component::ParentDir => Some(depth - 1).filter(|&depth| depth > 0),
            _ => Some(depth + 1),
        };
        within.is_ok_and(|within| within.components().skip(1).try_fold(1, depth).is_some())
    }
}

/// `text` with each path of an unpacked source cut down to its label and name.
pub fn shown(cache: &Cache, text: &str) -> String {
    let prefix = format!("{}/", cache.root().join(SOURCES).display());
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
