//! The compile cache, which processes share.
//!
//! An entry is a [manifest], which names a compiled product and records the state of every path that
//! the build depended on. The entry is valid only while all of those are unchanged, so an edited
//! header, a new one or a damaged product causes a rebuild. Files are written as [`Draft`]s, so no
//! process sees half of one.

mod key;
mod manifest;
mod sources;
mod tidy;

use std::{
    env,
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use etcetera::BaseStrategy;

pub use key::Key;
pub use manifest::Inputs;
pub use sources::shown;
use tidy::{BUILDS, KERNELS, touch};

use crate::{DeviceError, Draft, Stopwatch, exceeded_limit};

/// How long to wait for another process that builds the same product. It may have been stopped.
const MAX_LOCK_WAIT: Duration = Duration::from_secs(10);

/// What a build made.
#[derive(Clone, Debug)]
pub struct Product {
    /// The compiled code.
    pub bytes: Vec<u8>,
    /// The compiler's warnings.
    pub log: String,
    /// What it depends on. `None`: that cannot be known, so it is built anew each time.
    pub inputs: Option<Inputs>,
}

/// A product in the cache.
#[derive(Clone, Debug)]
pub struct Built {
    /// Where it is kept.
    pub path: PathBuf,
    /// Its content, checked against the manifest.
    pub bytes: Vec<u8>,
    /// The compiler's warnings when it was built.
    pub log: String,
}

/// A folder of compiled kernels and unpacked sources. Deleting it loses nothing but time.
#[derive(Clone, Debug)]
pub struct Cache {
    root: PathBuf,
    /// Locks that keep unpacked sources from being evicted while this value lives.
    pins: Vec<Arc<File>>,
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
        tidy::tidy(&cache.root);
        Ok(cache)
    }

    /// The cache in the temporary folder. Its content gets executed, so it is refused if another
    /// user can write to it.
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
        let action = format!("write the cache at {}", path.display());
        |error| match exceeded_limit(&error) {
            Some(_) => DeviceError::io(action)(error),
            None => DeviceError::io(action + " (KOMOREBI_CACHE names another folder)")(error),
        }
    }

    /// Whether an error says that the disk has no room.
    pub fn is_full(error: &io::Error) -> bool {
        matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
    }

    /// The cache's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Writes a file atomically.
    pub fn publish(&self, path: &Path, bytes: &[u8]) -> Result<(), DeviceError> {
        fs::create_dir_all(path.parent().unwrap_or(&self.root))
            .and_then(|()| Draft::replace(path, 0o600, bytes))
            .map_err(Self::unusable(path))
    }

    /// Returns the product for `key`, calling `build` unless a valid one is kept.
    ///
    /// `build` gets an empty folder for its scratch files. If another process is building the same,
    /// this first waits for it, though for no longer than `timeout`.
    pub fn get_or_build(
        &self,
        key: &Key,
        timeout: Duration,
        build: impl FnOnce(&Path) -> Result<Product, DeviceError>,
    ) -> Result<Built, DeviceError> {
        let in_use = tidy::hold_off(&self.root);
        let built = self.find_or_build(key, timeout, build);
        drop(in_use);
        tidy::tidy(&self.root);
        built
    }

    fn find_or_build(
        &self,
        key: &Key,
        timeout: Duration,
        build: impl FnOnce(&Path) -> Result<Product, DeviceError>,
    ) -> Result<Built, DeviceError> {
        let folder = self.root.join(KERNELS);
        let manifest = folder.join(key.hex() + ".manifest");
        if let Some(built) = load(&folder, &manifest) {
            return Ok(built);
        }
        // The lock only avoids duplicate work, so the build goes ahead if it cannot be had.
        let lock = fs::create_dir_all(&folder)
            .and_then(|()| File::create(manifest.with_extension("lock")))
            .map_err(Self::unusable(&folder))?;
        let waiting = Stopwatch::start();
        while matches!(lock.try_lock(), Err(TryLockError::WouldBlock))
            && waiting.elapsed() < MAX_LOCK_WAIT.min(timeout / 2)
        {
            thread::sleep(Duration::from_millis(5));
        }
        if let Some(built) = load(&folder, &manifest) {
            return Ok(built);
        }

        tracing::debug!(key = key.hex(), "cache miss");
        let builds = self.root.join(BUILDS.0);
        let (started, scratch) = fs::create_dir_all(&builds)
            .and_then(|()| tempfile::TempDir::with_prefix_in(BUILDS.1, &builds))
            .and_then(|scratch| Ok((manifest::changed(&fs::metadata(&scratch)?), scratch)))
            .map_err(Self::unusable(&builds))?;
        let Product { bytes, log, mut inputs } = build(scratch.path())?;
        let name = Key::new().with(&bytes).hex();
        let path = folder.join(&name);
        self.publish(&path, &bytes)?;
        // The paths of unpacked sources name their content, and are part of the key.
        for paths in inputs.iter_mut().flat_map(|it| [&mut it.used, &mut it.places]) {
            paths.retain(|path| !self.is_unpacked(path));
        }
        if let Some(text) = inputs.and_then(|it| manifest::write(&name, &log, &it, started)) {
            self.publish(&manifest, &text)?;
        }
        Ok(Built { path, bytes, log })
    }
}

fn load(folder: &Path, manifest: &Path) -> Option<Built> {
    let text = fs::read(manifest).ok()?;
    let (name, log) = manifest::check(&text)?;
    let path = folder.join(name);
    let bytes = fs::read(&path).ok()?;
    (*Key::new().with(&bytes).hex() == *name).then_some(())?;
    [manifest, &path].into_iter().for_each(touch);
    Some(Built { path, bytes, log })
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_product_is_rebuilt_exactly_when_something_that_it_rests_on_changes() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(&folder.path().join("cache")).unwrap();
        let (header, absent) = (folder.path().join("a.h"), folder.path().join("sub/b.h"));
        fs::write(&header, "one").unwrap();
        let builds = Cell::new(0);
        let get = || {
            let built = cache.get_or_build(&Key::new().with("k"), Duration::MAX, |_| {
                builds.set(builds.get() + 1);
                let inputs =
                    Inputs { used: [header.clone()].into(), places: [absent.clone()].into() };
                let (bytes, log) = (fs::read(&header).unwrap(), String::new());
                Ok(Product { bytes, log, inputs: Some(inputs) })
            });
            (built.unwrap(), builds.take())
        };
        assert_eq!(get().1, 1);
        assert_eq!(get().1, 0);

        fs::write(&header, "two").unwrap();
        let (built, count) = get();
        assert_eq!((built.bytes.as_slice(), count), (b"two".as_slice(), 1));

        fs::create_dir(absent.parent().unwrap()).unwrap();
        get();
        fs::write(&absent, "").unwrap();
        assert_eq!(get().1, 1);
        fs::remove_file(&absent).unwrap();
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
    fn a_build_goes_ahead_when_another_keeps_the_lock() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key) = (Cache::at(folder.path()).unwrap(), Key::new());
        let product = |bytes| Ok(Product { bytes, log: String::new(), inputs: None });
        let outer = cache.get_or_build(&key, Duration::MAX, |_| {
            let inner = cache.get_or_build(&key, Duration::from_millis(20), |_| product(vec![1]));
            product(inner?.bytes)
        });
        assert_eq!(outer.unwrap().bytes, [1]);
    }

    #[test]
    fn parts_of_a_key_do_not_run_together() {
        assert_ne!(Key::new().with("ab").with("c").hex(), Key::new().with("a").with("bc").hex());
    }
}
