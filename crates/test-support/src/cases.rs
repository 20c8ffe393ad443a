//! Runs the kernels of `tests/kernel_api_cases`, each of which holds many small cases.
//!
//! `scripts/ttnn/coverage.py` counts a function as tested if one of them calls it, so every call
//! there must bear on a result.

use std::{fs, path::PathBuf};

use komorebi::{
    Arg, Buffer, Kernel, Kernels, Program, ProgramBuilder, Result, Session, Target, Tensor,
};

use crate::{
    sdk::PATIENCE,
    sources::{line_of, repository},
};

/// The path of one of these kernels.
pub fn kernel(name: &str) -> PathBuf {
    repository("tests/kernel_api_cases").join(name)
}

/// The cases of a kernel; see `cases.h`.
pub struct Cases(String);

impl Cases {
    /// Reads the kernel with this file name.
    pub fn of(name: &str) -> Self {
        Self(fs::read_to_string(kernel(name)).unwrap())
    }

    /// The kernel's lines.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.0.lines()
    }

    /// The line of the one case that holds `text`, which is also its number.
    pub fn line(&self, text: &str) -> u32 {
        let only = |line| if str::contains(line, " CASE(") { line } else { "" };
        line_of(&self.0.lines().map(only).collect::<Vec<_>>().join("\n"), text)
    }

    /// The launches that run these cases on the session's target, without those that it lacks.
    ///
    /// The emulator runs each by itself, so that no case can lean on another's init. On `cuda`, where
    /// a launch is slow and nothing checks inits, they all share one.
    pub fn batches<T>(&self, session: &Session, cases: Vec<(u32, T)>) -> Vec<Vec<(u32, T)>> {
        if session.target() != Target::Cuda {
            return cases.into_iter().map(|case| vec![case]).collect();
        }
        let directive = |line: u32| {
            self.0.lines().take(line as usize).filter(|text| text.starts_with('#')).last()
        };
        vec![
            cases.into_iter().filter(|case| directive(case.0) != Some("#ifndef KM_CUDA")).collect(),
        ]
    }

    /// No case may go unchecked.
    pub fn assert_all<S: AsRef<str>>(&self, texts: impl IntoIterator<Item = S>) {
        let checked: Vec<_> = texts.into_iter().map(|text| self.line(text.as_ref())).collect();
        for (number, line) in (1..).zip(self.0.lines()) {
            assert!(!line.contains(" CASE(") || checked.contains(&number), "unchecked: {line}");
        }
    }
}

/// A compute kernel on one core, with these buffers filled and buffer 16 emptied into `output`.
pub fn around(compute: &str, inputs: &[(Buffer, u32, &Tensor)], output: &Tensor) -> ProgramBuilder {
    let kernels = Kernels::new()
        .file(Kernel::Reader, kernel("feed.cpp"))
        .file(Kernel::Compute, kernel(compute))
        .file(Kernel::Writer, kernel("drain.cpp"));
    let mut program = Program::builder("case").kernels(kernels).cores(0..1);
    let mut args = vec![Arg::from(1 + 3 * inputs.len())];
    for &(buffer, index, tensor) in inputs {
        program = program.buffer(buffer);
        args.extend([index.into(), tensor.into(), tensor.pages().into()]);
    }
    program
        .buffer(Buffer::tiles(16, output.pages().min(2), output.format()))
        .page_accessor(Kernel::Reader, 64)
        .page_accessor(Kernel::Writer, 64)
        .args(Kernel::Reader, args)
        .args(Kernel::Writer, (output, output.pages()))
}

/// A buffer that holds all of a tensor.
pub fn holding(index: u32, tensor: &Tensor) -> (Buffer, u32, &Tensor) {
    (Buffer::tiles(index, tensor.pages(), tensor.format()), index, tensor)
}

/// Runs the cases on these lines. The kernel gets their number, and then each.
pub fn run(
    session: &Session,
    program: &ProgramBuilder,
    lines: impl IntoIterator<Item = u32>,
) -> Result<()> {
    let mut args = Vec::from_iter(lines);
    args.insert(0, args.len() as u32);
    session.launch(&program.clone().args(Kernel::Compute, args).build()?, PATIENCE).map(drop)
}
