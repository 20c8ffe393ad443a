//! The compile cache, which processes share.
//!
//! An entry is a manifest that names a product and every file that went into it, each by the hash
//! of its content. It counts only while all of them still match, so an edited header or a damaged
//! product means a rebuild. Each file is a [`Draft`] first, so nobody sees half of one.

use std::{
    env,
    ffi::OsStr,
    fs::{self, DirBuilder, File},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, MetadataExt},
    },
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use etcetera::BaseStrategy;

use crate::{
    DeviceError, Draft,
    tidy::{BUILDS, touch},
};

pub(crate) const KERNELS: &str = "kernels";

/// A hash of everything, apart from files, that decides a product.
#[derive(Clone, Debug, Default)]
pub struct Key(blake3::Hasher);

impl Key {
    pub(crate) const HEX_LENGTH: usize = 32;

    /// The key of nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one part. Parts never run into each other.
    #[must_use]
    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        let part = part.as_ref();
        self.0.update(&part.len().to_le_bytes()).update(part);
        self
    }

    /// The hash, fit for a file name.
    pub fn hex(&self) -> String {
        self.0.finalize().to_hex()[..Self::HEX_LENGTH].to_owned()
    }
}

/// A product in the cache.
#[derive(Clone, Debug)]
pub struct Built {
    /// Where it is kept.
    pub path: PathBuf,
    /// Its content, checked against the manifest.
    pub bytes: Vec<u8>,
}

/// A folder of compiled kernels and unpacked sources. Deleting it loses nothing but time.
#[derive(Clone, Debug)]
pub struct Cache {
    root: PathBuf,
    /// Locks on the sources that must last as long as this does.
    pub(crate) pins: Vec<Arc<File>>,
}

impl Cache {
    /// The cache in `KOMOREBI_CACHE`, or else the user's, or else one in the temporary folder.
    pub fn open() -> Result<Self, DeviceError> {
        if let Some(root) = env::var_os("KOMOREBI_CACHE").filter(|root| !root.is_empty()) {
            return Self::at(Path::new(&root));
        }
        let home = etcetera::choose_base_strategy().ok();
        home.and_then(|home| Self::at(&home.cache_dir().join("komorebi")).ok())
            .map_or_else(Self::temporary, Ok)
    }

    /// The cache in `root`, which is made if need be.
    pub fn at(root: &Path) -> Result<Self, DeviceError> {
        let usable = fs::create_dir_all(root)
            .and_then(|()| tempfile::tempfile_in(root))
            .and_then(|_| root.canonicalize());
        let cache = Self { root: usable.map_err(Self::unusable(root))?, pins: Vec::new() };
        cache.tidy();
        Ok(cache)
    }

    /// The cache in the temporary folder. What is loaded from it is run, so it must be ours alone.
    pub fn temporary() -> Result<Self, DeviceError> {
        let user = rustix::process::geteuid().as_raw();
        let root = env::temp_dir().join(format!("komorebi-cache-{user}"));
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&root);
        let found =
            made.and_then(|()| fs::symlink_metadata(&root)).map_err(Self::unusable(&root))?;
        if found.uid() != user || found.mode() & 0o022 != 0 {
            return Err(Self::unusable(&root)(io::Error::other("other users can write to it")));
        }
        Self::at(&root)
    }

    /// For `map_err`: the cache cannot be written at `path`.
    pub fn unusable(path: &Path) -> impl FnOnce(io::Error) -> DeviceError + use<> {
        let path = path.display();
        DeviceError::io(format!("write the cache at {path} (KOMOREBI_CACHE names another folder)"))
    }

    /// The cache's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Writes a file whole or not at all.
    pub fn publish(&self, path: &Path, bytes: &[u8]) -> Result<(), DeviceError> {
        fs::create_dir_all(path.parent().unwrap_or(&self.root))
            .and_then(|()| Draft::replace(path, 0o600, bytes))
            .map_err(Self::unusable(path))
    }

    /// Returns the product for `key`, calling `build` unless a valid one is kept.
    ///
    /// `build` gets an empty folder for its scratch files. It returns the product and the paths
    /// that it depends on; a path that does not exist must go on not existing.
    pub fn get_or_build(
        &self,
        key: &Key,
        build: impl FnOnce(&Path) -> Result<(Vec<u8>, Vec<PathBuf>), DeviceError>,
    ) -> Result<Built, DeviceError> {
        let visit = self.enter();
        let built = self.find_or_build(key, build);
        drop(visit);
        self.tidy();
        built
    }

    fn find_or_build(
        &self,
        key: &Key,
        build: impl FnOnce(&Path) -> Result<(Vec<u8>, Vec<PathBuf>), DeviceError>,
    ) -> Result<Built, DeviceError> {
        let folder = self.root.join(KERNELS);
        let manifest = folder.join(key.hex() + ".manifest");
        if let Some(built) = load(&folder, &manifest) {
            return Ok(built);
        }
        // The lock only saves work, so a file system without locks is no error.
        let lock = fs::create_dir_all(&folder)
            .and_then(|()| File::create(manifest.with_extension("lock")))
            .map_err(Self::unusable(&folder))?;
        let _ = lock.lock();
        if let Some(built) = load(&folder, &manifest) {
            return Ok(built);
        }

        tracing::debug!(key = key.hex(), "cache miss");
        let builds = self.root.join(BUILDS.0);
        let scratch = fs::create_dir_all(&builds)
            .and_then(|()| tempfile::TempDir::with_prefix_in(BUILDS.1, &builds))
            .map_err(Self::unusable(&builds))?;
        let started = modified(scratch.path());
        let (bytes, inputs) = build(scratch.path())?;
        let name = Key::new().with(&bytes).hex();
        let path = folder.join(&name);
        self.publish(&path, &bytes)?;

        let mut text = name.into_bytes();
        for input in &inputs {
            text.push(0);
            text.extend(fingerprint(input).as_bytes());
            text.extend(input.as_os_str().as_bytes());
        }
        let text = [Key::new().with(&text).hex().as_bytes(), &text].concat();
        // A file saved during the build may be newer than what the compiler read.
        let now = Some(SystemTime::now());
        if !inputs.iter().map(|input| modified(input)).any(|time| started < time && time <= now) {
            self.publish(&manifest, &text)?;
        }
        Ok(Built { path, bytes })
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|found| found.modified()).ok()
}

fn fingerprint(path: &Path) -> String {
    fs::read(path).map_or_else(|_| "-".repeat(Key::HEX_LENGTH), |text| Key::new().with(text).hex())
}

/// A manifest is its own hash, the product's hash, and then for each input a zero byte, its hash
/// and its path.
fn load(folder: &Path, manifest: &Path) -> Option<Built> {
    let text = fs::read(manifest).ok()?;
    let (checksum, text) = text.split_at_checked(Key::HEX_LENGTH)?;
    (Key::new().with(text).hex().as_bytes() == checksum).then_some(())?;
    let mut records = text.split(|&byte| byte == 0);
    let name = records.next()?;
    for record in records {
        let (hash, path) = record.split_at_checked(Key::HEX_LENGTH)?;
        (fingerprint(Path::new(OsStr::from_bytes(path))).as_bytes() == hash).then_some(())?;
    }
    let path = folder.join(OsStr::from_bytes(name));
    let bytes = fs::read(&path).ok()?;
    (Key::new().with(&bytes).hex().as_bytes() == name).then_some(())?;
    [manifest, &path].into_iter().for_each(touch);
    Some(Built { path, bytes })
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_product_is_rebuilt_exactly_when_something_that_it_rests_on_changes() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(&folder.path().join("cache")).unwrap();
        let (header, absent) = (folder.path().join("a.h"), folder.path().join("b.h"));
        fs::write(&header, "one").unwrap();
        let builds = Cell::new(0);
        let get = || {
            let built = cache.get_or_build(&Key::new().with("k"), |_| {
                builds.set(builds.get() + 1);
                Ok((fs::read(&header).unwrap(), vec![header.clone(), absent.clone()]))
            });
            (built.unwrap(), builds.take())
        };
        assert_eq!(get().1, 1);
        assert_eq!(get().1, 0);

        fs::write(&header, "two").unwrap();
        let (built, count) = get();
        assert_eq!((built.bytes.as_slice(), count), (b"two".as_slice(), 1));

        fs::write(&absent, "").unwrap();
        assert_eq!(get().1, 1);

        fs::write(&built.path, "twx").unwrap();
        assert_eq!(get().0.bytes, b"two");

        let manifest = cache.root().join("kernels").join(Key::new().with("k").hex() + ".manifest");
        let whole = fs::read(&manifest).unwrap();
        fs::write(&manifest, &whole[..2 * Key::HEX_LENGTH]).unwrap();
        assert_eq!(get().1, 1);
        assert_eq!(get().1, 0);
    }

    #[test]
    fn parts_of_a_key_do_not_run_together() {
        assert_ne!(Key::new().with("ab").with("c").hex(), Key::new().with("a").with("bc").hex());
    }
}
