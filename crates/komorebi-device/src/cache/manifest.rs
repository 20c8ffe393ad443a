//! The record of what a cached product was built from, and the test that nothing has changed.
//!
//! A manifest is its own hash, followed by fields that each end in a zero byte: the product's name,
//! the compiler's log, and then a stamp, a state and a path for each input.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::{self, File, Metadata},
    io::{self, ErrorKind, Read},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use rustix::fs::{Mode, OFlags};

use super::key::Key;

/// The state of a path that leads to nothing, and of one that leads to a folder. The state of a file
/// is the hash of its content.
const ABSENT: &str = "absent";
const FOLDER: &str = "folder";
/// Some file systems keep times in steps of 2 s, so a newer file could change and keep its stamp.
const SETTLED: Duration = Duration::from_secs(3);

/// The paths that a build depends on.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// Files that the build read, and folders in which it tested for files.
    pub used: BTreeSet<PathBuf>,
    /// Paths at which it may have looked. If a file appears or disappears at one of them, the
    /// product is rebuilt.
    pub places: BTreeSet<PathBuf>,
}

/// When a file last changed in any way. Unlike the time of modification, no tool can set it back.
pub(super) fn changed(found: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32)
}

/// Metadata that changes whenever the content does. Comparing it saves reading the system's headers
/// at each load.
fn stamp(found: &Metadata) -> String {
    let (modified, changed) = ((found.mtime(), found.mtime_nsec()), changed(found));
    format!("{} {} {} {modified:?} {changed:?}", found.dev(), found.ino(), found.len())
}

/// Opening, unlike `stat`, makes a network file system ask its server. `None`: nothing is there.
fn open(path: &Path) -> io::Result<Option<(File, Metadata)>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    match rustix::fs::open(path, flags, Mode::empty()).map(File::from) {
        Ok(file) => file.metadata().map(|found| Some((file, found))),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error.into()),
    }
}

/// `None` for what cannot be compared later: a pipe, a device or a file that cannot be read.
fn state(opened: Option<(File, Metadata)>) -> Option<String> {
    match opened {
        None => Some(ABSENT.into()),
        Some((_, found)) if found.is_dir() => Some(FOLDER.into()),
        Some((mut file, found)) if found.is_file() => {
            let mut content = Vec::new();
            file.read_to_end(&mut content).ok().map(|_| Key::new().with(content).hex())
        }
        Some(_) => None,
    }
}

/// The outermost ancestor of a path that does not exist, or else the path itself. Watching that one
/// covers every path under it.
fn outermost_absent(path: &Path) -> &Path {
    let absent =
        |path: &&Path| !path.as_os_str().is_empty() && matches!(path.try_exists(), Ok(false));
    path.ancestors().take_while(absent).last().unwrap_or(path)
}

/// The manifest of a build that began at `started`. There is none if an input has changed since,
/// because it may be newer than what the compiler read.
pub(super) fn write(
    product: &str,
    log: &str,
    inputs: &Inputs,
    started: SystemTime,
) -> Option<Vec<u8>> {
    let mut text = format!("{product}\0{}\0", log.replace('\0', " ")).into_bytes();
    let places = inputs.places.iter().map(|place| outermost_absent(place));
    for path in places.chain(inputs.used.iter().map(PathBuf::as_path)).collect::<BTreeSet<_>>() {
        let (used, opened) = (inputs.used.contains(path), open(path).ok()?);
        let (present, state) = (opened.is_some(), state(opened)?);
        let mut settled_stamp = String::new();
        if used || (present && state != FOLDER) {
            // Times are taken after the content, so that they show a change in between.
            let (found, link) = (fs::metadata(path).ok()?, fs::symlink_metadata(path).ok()?);
            let (latest, now) = (changed(&found).max(changed(&link)), SystemTime::now());
            if started < latest && latest <= now {
                return None;
            } else if found.is_file() && latest + SETTLED < now {
                settled_stamp = stamp(&found);
            }
        }
        for field in [settled_stamp.as_bytes(), state.as_bytes(), path.as_os_str().as_bytes()] {
            text.extend_from_slice(field);
            text.push(0);
        }
    }
    Some([Key::new().with(&text).hex().as_bytes(), &text].concat())
}

/// The product's name and the log, if the manifest is intact and no input has changed.
pub(super) fn check(manifest: &[u8]) -> Option<(&OsStr, String)> {
    let (checksum, text) = manifest.split_at_checked(Key::HEX_LENGTH)?;
    (Key::new().with(text).hex().as_bytes() == checksum).then_some(())?;
    let mut rest = text;
    let mut field = || {
        let field = std::ffi::CStr::from_bytes_until_nul(rest).ok()?.to_bytes();
        rest = &rest[field.len() + 1..];
        Some(field)
    };
    let (product, log) = (field()?, field()?);
    while let Some(known_stamp) = field() {
        let (known_state, path) = (field()?, field()?);
        let opened = open(Path::new(OsStr::from_bytes(path))).ok()?;
        let same = opened.as_ref().is_some_and(|(_, found)| stamp(found).as_bytes() == known_stamp);
        (same || state(opened)?.as_bytes() == known_state).then_some(())?;
    }
    Some((OsStr::from_bytes(product), String::from_utf8_lossy(log).into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_that_changes_or_goes_during_the_build_leaves_no_manifest() {
        let folder = tempfile::tempdir().unwrap();
        let header = folder.path().join("a.h");
        let inputs = Inputs { used: [header.clone()].into(), ..Inputs::default() };
        assert_eq!(write("p", "", &inputs, SystemTime::now()), None);

        // As `mv` or `cp -p` leaves it: new content with an old time.
        File::create(&header).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        assert_eq!(write("p", "", &inputs, SystemTime::now() - SETTLED), None);
        let manifest = write("p", "a warning", &inputs, SystemTime::now()).unwrap();
        assert_eq!(check(&manifest), Some(("p".as_ref(), "a warning".into())));
    }
}
