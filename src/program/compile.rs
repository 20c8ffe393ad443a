//! Compiling and starting a launch, with the explanations of errors that all targets share.

use std::{fs, path::PathBuf, slice};

use komorebi_device::{
    DeviceError, ProgramSpec,
    cpp::{UTF_16, decode_source},
};

use super::{Launch, header::EPILOGUE};
use crate::{Error, Result, chip::traced_names::TracedProgram};

impl Launch {
    /// Compiles the kernels and threads, and runs nothing.
    pub fn compile(&self) -> Result<()> {
        let device = &self.chip.device;
        let x280 = device.extensions().x280;
        self.explain_errors(|| {
            x280.map_or(Ok(()), |x280| x280.compile_threads(&self.threads))?;
            device.compile(&self.specs)
        })
    }

    /// Compiles them and starts them. The caller must hold the chip's claim.
    pub fn start(&self) -> Result<()> {
        let programs = self.programs.iter().map(|(program, cores)| TracedProgram {
            name: program.name().into(),
            handlers: program.handlers().map(|(name, number)| (name.into(), number)).collect(),
            cores: cores.clone(),
            broadcasts: program.built.settings.broadcasts.iter().map(|it| it.buffer).collect(),
        });
        if let Some(inspector) = self.chip.inspector() {
            self.chip.tracer.begin(inspector, programs, self.is_unmodelled());
        }
        self.explain_errors(|| {
            let extensions = self.chip.device.extensions();
            match (extensions.x280, extensions.code) {
                (Some(x280), _) => x280.launch_with_threads(&self.specs, &self.threads)?,
                (_, Some(code)) => code.launch_with_room(&self.specs, self.code_room.clone())?,
                _ => self.chip.device.launch(&self.specs)?,
            }
            crate::target::record(&self.specs)
        })
    }

    /// The sources and every header that they may include, except for the SDK's own headers.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        let runtime = self.chip.runtime()?;
        let kernels = self.specs.iter().flat_map(|spec| &spec.kernels);
        let kernels = kernels.map(|kernel| (&kernel.source, &kernel.include_dirs));
        let threads = self.threads.iter().map(|thread| (&thread.source, &thread.include_dirs));
        let files = kernels.chain(threads).flat_map(|(file, dirs)| runtime.users_files(file, dirs));
        let mut files = Vec::from_iter(files);
        files.sort();
        files.dedup();
        Ok(files)
    }

    pub(super) fn explain_errors(
        &self,
        compile: impl FnOnce() -> Result<(), DeviceError>,
    ) -> Result<()> {
        let mut result = self.confirm_handlers(compile);
        if let Err(Error::Compile { path, message, .. } | Error::ThreadCompile { path, message }) =
            &mut result
        {
            // The compiler's own messages about such a file are pages of stray bytes.
            let is_utf_16 = |file: &&PathBuf| {
                let name = file.file_name().unwrap_or_default();
                (path.ends_with(name) || message.contains(&*name.to_string_lossy()))
                    && fs::read(file).is_ok_and(|bytes| decode_source(&bytes).1)
            };
            if let Some(file) = self.files()?.iter().find(is_utf_16) {
                *message = format!("{}: error: {UTF_16}", file.display());
            }
        }
        result
    }

    /// Calls `compile`, and turns a failed assertion about a handler's number into a clear error.
    fn confirm_handlers(&self, compile: impl FnOnce() -> Result<(), DeviceError>) -> Result<()> {
        let (chip, runtime) = (&self.chip, self.chip.runtime()?);
        let show_warnings = |compiled| {
            chip.output.show_warnings(chip.device.take_warnings());
            chip.to_sdk_result(compiled)
        };
        let compile_one =
            |spec: &ProgramSpec| show_warnings(chip.device.compile(slice::from_ref(spec)));
        let headers = self.programs.iter().zip(&self.specs).filter_map(|((program, _), spec)| {
            Some((program, program.built.header.as_ref()?, spec))
        });
        for (program, header, spec) in headers.clone() {
            let Some(alone) = chip.to_sdk_result(header.alone(spec, runtime))? else { continue };
            match compile_one(&alone) {
                Err(Error::Compile { kernel, message, .. }) => {
                    let problem = header.disagreement(kernel, &message);
                    return Err(
                        program.error(problem.unwrap_or_else(|| header.unconfirmed(&message)))
                    );
                }
                other => other?,
            }
        }
        let result = show_warnings(compile());
        let Err(Error::Compile { kernel, message, .. }) = &result else { return result };
        for (program, header, _) in headers.clone() {
            if let Some(problem) = header.disagreement(*kernel, message) {
                return Err(program.error(problem));
            }
        }
        // A kernel's own mistake, such as a missing brace, can surface in the epilogue.
        for (program, header, spec) in headers.filter(|_| message.contains(EPILOGUE)) {
            let mut plain = spec.clone();
            plain.kernels.iter_mut().for_each(|kernel| kernel.epilogue = None);
            compile_one(&plain)?;
            compile_one(spec).map_err(|_| program.error(header.unconfirmed(message)))?;
        }
        result
    }
}
