//! Keeps a subcommand's outputs from replacing its inputs, or one another.
//!
//! Every file is registered here before any work is done. Two paths are the same file if they lead
//! to one inode, or to one name that does not exist yet, so both hard and symbolic links are
//! detected.

use std::{
    collections::HashMap,
    fs, io,
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::{Path, PathBuf},
};

use komorebi_device::Draft;

use crate::{Failure, Result};

#[derive(Debug, PartialEq, Eq, Hash)]
enum Identity {
    Inode { device: u64, number: u64 },
    NewFile(PathBuf),
}

impl Identity {
    fn of(file: &fs::Metadata) -> Self {
        Self::Inode { device: file.dev(), number: file.ino() }
    }
}

/// The files of a subcommand, each with a description such as "the input a.npy".
#[derive(Debug, Default)]
pub struct Files {
    inputs: HashMap<Identity, String>,
    outputs: HashMap<Identity, String>,
}

fn replaces_input(output: &str, input: &str) -> Failure {
    Failure::usage(format!("{output} would replace {input}; give the result a file of its own"))
}

pub fn cannot_write(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| Failure::file(format!("cannot write {}: {error}", path.display()))
}

impl Files {
    /// Registers a file that is read, such as "the kernel". If it is missing, its reader says so.
    pub fn input(&mut self, what: &str, path: &Path) -> Result<()> {
        let Ok(file) = fs::metadata(path) else { return Ok(()) };
        let (identity, input) = (Identity::of(&file), format!("{what} {}", path.display()));
        match self.outputs.get(&identity) {
            Some(output) => Err(replaces_input(output, &input)),
            None => {
                self.inputs.entry(identity).or_insert(input);
                Ok(())
            }
        }
    }

    /// Registers a file that will be written, and checks that it can be. `setting` is what asks for
    /// it, such as "--plot".
    pub fn output(&mut self, setting: &str, path: &Path) -> Result<()> {
        let real = Draft::check(path).map_err(cannot_write(path))?;
        let identity = match fs::metadata(&real) {
            // Any number of results can go to /dev/null or to a terminal.
            Ok(file) if file.file_type().is_char_device() => return Ok(()),
            Ok(file) => Identity::of(&file),
            Err(_) => Identity::NewFile(real),
        };
        let output = format!("{setting} {}", path.display());
        if let Some(input) = self.inputs.get(&identity) {
            return Err(replaces_input(&output, input));
        }
        match self.outputs.insert(identity, output) {
            Some(other) => Err(Failure::usage(format!(
                "two results would be written to {}; {setting} and {other} are the same file, so \
                 give each its own",
                path.display()
            ))),
            None => Ok(()),
        }
    }

    /// Like [`output`](Self::output), for an array.
    pub fn array_output(&mut self, setting: &str, path: &Path) -> Result<()> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let others = ["npz", "safetensors", "mtx"];
        if others.iter().any(|other| extension == *other) {
            let problem = io::Error::other("results are written as .npy; give it that ending");
            return Err(cannot_write(path)(problem));
        }
        self.output(setting, path)
    }
}
