//! Keeps the cache within its cap, and clears away what killed builds left.
//!
//! Every user of the cache holds a shared lock on it, and updates the time of each entry that it uses.
//! Tidying needs that lock exclusively, so it never overlaps a build. It does not wait for the lock,
//! because each user tries again when it is done. A path that the cache has returned stays valid for
//! [`GRACE`], or for as long as it is pinned.

use std::{
    fs::{self, DirEntry, File},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use super::key::Key;

pub(super) const KERNELS: &str = "kernels";
pub(super) const SOURCES: &str = "sources";

/// The size limit for compiled kernels and unpacked sources together.
const CAP_BYTES: u64 = 1 << 30;
/// What was used this recently stays, even over the cap.
const GRACE: Duration = Duration::from_secs(60 * 60);
/// Measuring a full cache takes longer than a warm load, so it is done only this often.
const INTERVAL: Duration = Duration::from_secs(10 * 60);
/// The least disk space that a file is counted as.
const BLOCK_BYTES: u64 = 4096;

/// The folder of builds that are under way, and the start of each one's name.
pub(super) const BUILDS: (&str, &str) = ("building", "komorebi-");
const LOCK: &str = ".komorebi-lock";
const MEASURED: &str = ".komorebi-measured";

/// Marks a file or a folder as just used.
pub(super) fn touch(path: &Path) {
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
}

/// The time since a path was used. One dated in the future counts as very old.
fn age(path: &Path) -> Duration {
    let modified = fs::symlink_metadata(path).and_then(|found| found.modified());
    modified.ok().and_then(|time| time.elapsed().ok()).unwrap_or(Duration::MAX)
}

fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn bytes(entry: &DirEntry) -> u64 {
    match entry.metadata() {
        Ok(found) if found.is_dir() => {
            BLOCK_BYTES + entries(&entry.path()).map(|entry| bytes(&entry)).sum::<u64>()
        }
        found => found.map_or(0, |found| found.len().max(1).next_multiple_of(BLOCK_BYTES)),
    }
}

/// Whether the cache made this entry. `KOMOREBI_CACHE` may name a folder that holds other files too.
fn is_ours(entry: &DirEntry) -> bool {
    let path = entry.path();
    let hash = path.file_stem().unwrap_or_default().as_encoded_bytes();
    let ending = path.extension().is_none_or(|ending| ending == "manifest" || ending == "lock");
    ending && hash.len() == Key::HEX_LENGTH && hash.iter().all(u8::is_ascii_hexdigit)
}

/// Removes an entry, unless it is pinned.
fn evict(path: &Path) -> bool {
    let free = File::open(path).is_ok_and(|entry| entry.try_lock().is_ok());
    free && fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).is_ok()
}

fn lock_file(root: &Path) -> Option<File> {
    File::options().read(true).append(true).create(true).open(root.join(LOCK)).ok()
}

/// Prevents tidying while the result lives. A file system without locks is never tidied.
pub(super) fn hold_off(root: &Path) -> Option<File> {
    lock_file(root).filter(|lock| lock.lock_shared().is_ok())
}

/// Removes abandoned builds and old entries. Failures are ignored, since the next call tries again.
pub(super) fn tidy(root: &Path) {
    let builds = || {
        let builds = entries(&root.join(BUILDS.0));
        builds.filter(|build| build.file_name().to_string_lossy().starts_with(BUILDS.1))
    };
    let measured = root.join(MEASURED);
    let due = age(&measured) >= INTERVAL;
    if !due && builds().next().is_none() {
        return;
    }
    let Some(_alone) = lock_file(root).filter(|lock| lock.try_lock().is_ok()) else { return };
    for abandoned in builds() {
        let _ = fs::remove_dir_all(abandoned.path());
    }
    if due {
        shrink(root);
        let _ = File::create(&measured);
    }
}

/// Evicts what has gone unused for longest, until the rest fits.
fn shrink(root: &Path) {
    let all = [KERNELS, SOURCES].into_iter().flat_map(|name| entries(&root.join(name)));
    let mut all: Vec<(Duration, u64, PathBuf)> = (all.filter(is_ours))
        .map(|entry| (age(&entry.path()), bytes(&entry), entry.path()))
        .collect();
    all.sort_unstable();
    let mut total: u64 = all.iter().map(|(_, bytes, _)| bytes).sum();
    for (_, bytes, path) in all.iter().rev().take_while(|(age, ..)| *age >= GRACE) {
        if total > CAP_BYTES && evict(path) {
            total -= bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cache;

    fn used_ago(path: &Path, hours: u32) {
        File::open(path).unwrap().set_modified(SystemTime::now() - GRACE * hours).unwrap();
    }

    /// A file of 0.4 of the cap, which takes no room on the disk.
    fn ballast(cache: &Cache, name: &str, hours: u32) -> PathBuf {
        let path = cache.root().join(KERNELS).join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        File::create(&path).unwrap().set_len(CAP_BYTES / 5 * 2).unwrap();
        used_ago(&path, hours);
        path
    }

    fn product(cache: &Cache, hours: u32) -> PathBuf {
        ballast(cache, &Key::new().with(hours.to_le_bytes()).hex(), hours)
    }

    fn tidy_now(cache: &Cache) {
        let _ = fs::remove_file(cache.root().join(MEASURED));
        tidy(cache.root());
    }

    #[test]
    fn the_longest_unused_go_until_the_rest_fits_and_other_files_never_do() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path()).unwrap();
        let key = Key::new().with("k");
        let (log, inputs) = (String::new(), Some(Default::default()));
        let kept = crate::Product { bytes: vec![1], log, inputs };
        let built = cache.get_or_build(&key, GRACE, |_| Ok(kept)).unwrap();
        entries(&cache.root().join(KERNELS)).for_each(|entry| used_ago(&entry.path(), 99));
        let hit = || cache.get_or_build(&key, GRACE, |_| panic!("it was evicted")).unwrap().path;
        assert_eq!(hit(), built.path);

        let products = [2, 3, 4, 5].map(|hours| product(&cache, hours));
        let foreign = ballast(&cache, "reader.cpp", 9);
        tidy_now(&cache);
        assert_eq!(products.map(|path| path.exists()), [true, true, false, false]);
        assert!(foreign.exists() && hit().exists());
    }

    #[test]
    fn what_is_recent_pinned_or_being_looked_at_stays_even_over_the_cap() {
        let folder = tempfile::tempdir().unwrap();
        let mut cache = Cache::at(folder.path()).unwrap();
        let recent = ["a", "b", "c"].map(|name| ballast(&cache, &Key::new().with(name).hex(), 0));
        let pinned = cache.unpack_and_pin("label", &[("a.h", "pinned")]).unwrap();
        let loose = cache.unpack("label", &[("a.h", "loose")]).unwrap();
        entries(&cache.root().join(SOURCES)).for_each(|tree| used_ago(&tree.path(), 9));

        let visitor = hold_off(cache.root());
        tidy_now(&cache);
        assert!(loose.exists());
        drop(visitor);
        tidy_now(&cache);
        assert!(!loose.exists() && pinned.exists() && recent.iter().all(|path| path.exists()));
        drop(cache);
        tidy_now(&Cache::at(folder.path()).unwrap());
        assert!(!pinned.exists());
    }
}
