//! Compiling a launch's programs, with the checks and the explanations that all targets share.

use std::{fs, ops::Range, path::PathBuf};

use komorebi_device::{CoreGroup, ThreadSpec, cpp::decode_source};

use super::{Program, Runtime, confirm, kernels::UTF_16};
use crate::{Error, Result, machine::Machine};

/// What a launch compiles.
#[derive(Clone, Copy)]
pub(crate) struct Sources<'a> {
    /// Each program with its cores, in the order of the groups.
    pub programs: &'a [(Program, Range<u32>)],
    pub groups: &'a [CoreGroup],
    pub threads: &'a [ThreadSpec],
}

impl Sources<'_> {
    /// Compiles them, and runs nothing.
    pub fn compile(self, machine: &Machine) -> Result<()> {
        self.checked(machine, Machine::compile)
    }

    /// Compiles them and starts them.
    pub fn launch(self, machine: &Machine) -> Result<()> {
        let placed = self.programs.iter().map(|(program, cores)| (program, cores.clone()));
        machine.tracer.begin(&*machine.device, placed);
        self.checked(machine, Machine::launch)
    }

    /// The sources and every header that they may include, but for the SDK's own headers.
    pub fn files(self, runtime: &Runtime) -> Vec<PathBuf> {
        let kernels = self.groups.iter().flat_map(|group| &group.kernels);
        let kernels = kernels.map(|kernel| (&kernel.source, &kernel.include_dirs));
        let threads = self.threads.iter().map(|thread| (&thread.source, &thread.include_dirs));
        let files =
            kernels.chain(threads).flat_map(|(file, folders)| runtime.own_files(file, folders));
        let mut files = Vec::from_iter(files);
        files.sort();
        files.dedup();
        files
    }

    fn checked(
        self,
        machine: &Machine,
        action: fn(&Machine, &[CoreGroup], &[ThreadSpec]) -> Result<()>,
    ) -> Result<()> {
        let Self { programs, groups, threads } = self;
        let mut result =
            confirm::compile(machine, programs, groups, || action(machine, groups, threads));
        if let Err(Error::Compile { path, message, .. } | Error::ThreadCompile { path, message }) =
            &mut result
        {
            // The compiler's own messages about such a file are pages of stray bytes.
            let is_utf_16 = |file: &&PathBuf| {
                let name = file.file_name().unwrap_or_default();
                (path.ends_with(name) || message.contains(&*name.to_string_lossy()))
                    && fs::read(file).is_ok_and(|bytes| decode_source(&bytes).1)
            };
            if let Some(file) = self.files(Runtime::of(machine)?).iter().find(is_utf_16) {
                *message = format!("{}: error: {UTF_16}", file.display());
            }
        }
        result
    }
}
