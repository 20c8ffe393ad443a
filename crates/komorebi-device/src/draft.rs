//! Writing a file whole or not at all. Every file that the SDK or `kmr` writes goes through here.
//!
//! `atomic-write-file` does the writing, and keeps the mode and owner of a file that it replaces.
//! This module decides what a user's path means: it follows symbolic links, writes straight into a
//! pipe or a device, and refuses what must not be replaced.

use std::{
    fs::{self, File, Metadata},
    io::{self, BufWriter, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
};

use atomic_write_file::{AtomicWriteFile, unix::OpenOptionsExt as _};

/// Linux allows 255, and the library's temporary name is 8 bytes longer than the final one.
const MAX_NAME_BYTES: usize = 247;

/// The next content of a file. Dropping it without a [`commit`](Self::commit) changes nothing.
#[derive(Debug)]
#[must_use]
pub struct Draft(Sink);

#[derive(Debug)]
enum Sink {
    File(BufWriter<AtomicWriteFile>),
    /// A pipe or a device, which a rename would replace.
    Stream(BufWriter<File>),
}

fn refuse<T>(problem: impl Into<String>) -> io::Result<T> {
    Err(io::Error::other(problem.into()))
}

fn is_open_as(file: &Metadata, descriptor: BorrowedFd<'_>) -> bool {
    let open = rustix::fs::fstat(descriptor);
    open.is_ok_and(|open| (open.st_dev, open.st_ino) == (file.dev(), file.ino()))
}

/// The absolute path of the ordinary file that a write to `path` creates or replaces, with every
/// link followed. It is `None` for a pipe or a device.
fn resolve(path: &Path) -> io::Result<Option<PathBuf>> {
    const FOLDER: &str = "it is a folder, not an ordinary file; give a file's name";
    match fs::metadata(path) {
        Ok(old) if old.is_dir() => return refuse(FOLDER),
        Ok(old) if old.file_type().is_socket() => return refuse("it is a socket"),
        Ok(old) if !old.is_file() => return Ok(None),
        Ok(old) if old.permissions().readonly() => return refuse("it is read-only"),
        Ok(old) if is_open_as(&old, io::stdout().as_fd()) => {
            return refuse("standard output goes to this file too; give each its own");
        }
        Ok(old) if is_open_as(&old, io::stderr().as_fd()) => {
            return refuse("standard error goes to this file too; give each its own");
        }
        // This includes a loop of links, so the loop below ends.
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    // `canonicalize` cannot follow a link to a file that does not exist yet.
    let mut path = path.to_owned();
    while let Ok(target) = fs::read_link(&path) {
        path = path.with_file_name(target);
    }
    let name = path.file_name().map(|name| name.as_encoded_bytes());
    let Some(name) = name.filter(|name| path.as_os_str().as_encoded_bytes().ends_with(name)) else {
        return refuse(FOLDER);
    };
    if name.len() > MAX_NAME_BYTES {
        return refuse(format!("its name is longer than the limit of {MAX_NAME_BYTES} bytes"));
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    match folder.unwrap_or(Path::new(".")) {
        folder if folder.is_dir() => {
            Ok(Some(folder.canonicalize()?.join(path.iter().next_back().unwrap_or_default())))
        }
        folder => refuse(format!("there is no folder {}", folder.display())),
    }
}

impl Draft {
    /// An empty draft for a path that a user gave.
    pub fn new(path: &Path) -> io::Result<Self> {
        Ok(Self(match resolve(path)? {
            Some(file) => Sink::File(BufWriter::new(AtomicWriteFile::open(file)?)),
            None => Sink::Stream(BufWriter::new(File::options().write(true).open(path)?)),
        }))
    }

    /// Checks that `path` can be written, and changes nothing. Returns the absolute path of the
    /// file that would be written, with every link followed.
    pub fn check(path: &Path) -> io::Result<PathBuf> {
        match resolve(path)? {
            Some(file) => AtomicWriteFile::open(&file).map(|_| file),
            // Opening a pipe would wait for its reader, and closing it would end that reader.
            None => std::path::absolute(path),
        }
    }

    /// Puts the file in its place.
    pub fn commit(self) -> io::Result<()> {
        match self.0 {
            Sink::File(file) => file.into_inner()?.commit(),
            Sink::Stream(mut stream) => stream.flush(),
        }
    }

    /// Writes the file at a path that a user gave, with what `fill` puts in it.
    pub fn save(path: &Path, fill: impl FnOnce(&mut Self) -> io::Result<()>) -> io::Result<()> {
        let mut draft = Self::new(path)?;
        fill(&mut draft)?;
        draft.commit()
    }

    /// For the cache's own files: replaces whatever is at `path`, even a link, by a file of this mode.
    pub fn replace(path: &Path, mode: u32, bytes: &[u8]) -> io::Result<()> {
        let mut options = AtomicWriteFile::options();
        let mut file = options.mode(mode).preserve_mode(false).preserve_owner(false).open(path)?;
        file.write_all(bytes)?;
        file.commit()
    }

    fn writer(&mut self) -> &mut dyn Write {
        match &mut self.0 {
            Sink::File(file) => file,
            Sink::Stream(stream) => stream,
        }
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn save(path: &Path, text: &str) -> io::Result<()> {
        Draft::save(path, |file| file.write_all(text.as_bytes()))
    }

    #[test]
    fn a_file_changes_only_at_the_commit_and_nothing_else_stays() {
        let folder = tempfile::tempdir().unwrap();
        let place = folder.path().join("file");
        Draft::replace(&place, 0o600, b"old").unwrap();
        for (commit, content) in [(false, b"old"), (true, b"new")] {
            let mut draft = Draft::new(&place).unwrap();
            draft.write_all(b"new").and_then(|()| draft.flush()).unwrap();
            assert_eq!(fs::read(&place).unwrap(), b"old");
            if commit {
                draft.commit().unwrap()
            } else {
                drop(draft)
            }
            assert_eq!(fs::read(&place).unwrap(), content);
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        }
    }

    #[test]
    fn links_stay_links_and_the_file_behind_them_keeps_its_mode() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().canonicalize().unwrap().join(name);
        fs::create_dir(at("out")).unwrap();
        symlink("out/second", at("first")).unwrap();
        symlink("../real", at("out/second")).unwrap();
        assert_eq!(Draft::check(&at("first")).unwrap(), at("real"));
        assert!(!at("real").exists());
        save(&at("first"), "made").unwrap();
        for mode in [0o600, 0o666, 0o751] {
            fs::set_permissions(at("real"), fs::Permissions::from_mode(mode)).unwrap();
            save(&at("first"), &mode.to_string()).unwrap();
            assert_eq!(fs::read_to_string(at("real")).unwrap(), mode.to_string());
            assert_eq!(fs::metadata(at("real")).unwrap().mode() & 0o777, mode);
        }
        assert!(at("first").is_symlink() && at("out/second").is_symlink());
    }

    #[test]
    fn what_cannot_be_written_is_refused_by_the_check() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        symlink("loop", at("loop")).unwrap();
        symlink("gone/file", at("astray")).unwrap();
        Draft::replace(&at("kept"), 0o444, b"").unwrap();
        for (name, phrase) in [
            ("loop", "symbolic links"),
            ("astray", "no folder"),
            ("kept", "read-only"),
            ("", "a folder"),
            ("new/", "a folder"),
            ("new/.", "a folder"),
            (&"x".repeat(MAX_NAME_BYTES + 1), "longer than"),
        ] {
            let problem = Draft::check(&at(name)).unwrap_err().to_string();
            assert!(problem.contains(phrase), "{name}: {problem}");
        }
        save(&at(&"x".repeat(MAX_NAME_BYTES)), "").unwrap();
    }
}
